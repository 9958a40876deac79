#include "auth/login_cache.h"

struct entry {
    struct caller caller; /* first, as its user id is the key */
    struct digest credentials;

    /* Sets of addresses. When the recent one is full, it takes the place of the older one. */
    GHashTable *recent;
    GHashTable *older; /* NULL until then */
};

static GHashTable *create_address_set(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void free_entry(void *pointer)
{
    struct entry *entry = pointer;
    g_hash_table_unref(entry->recent);
    g_clear_pointer(&entry->older, g_hash_table_unref);
    g_free(entry);
}

void login_cache_init(struct login_cache *cache)
{
    *cache = (struct login_cache){
        .entries = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_entry, NULL),
    };
}

void login_cache_clear(struct login_cache *cache)
{
    g_hash_table_unref(cache->entries);
}

static struct entry *find(const struct login_cache *cache, struct caller caller,
                          const struct digest *credentials)
{
    struct entry *entry = g_hash_table_lookup(cache->entries, &caller.user_id);
    bool matches = entry != NULL &&
                   entry->caller.credential_revision == caller.credential_revision &&
                   digest_equal(&entry->credentials, credentials);
    return matches ? entry : NULL;
}

bool login_cache_has(const struct login_cache *cache, struct caller caller,
                     const struct digest *credentials)
{
    return find(cache, caller, credentials) != NULL;
}

static void remember_address(struct entry *entry, const char *address)
{
    if (g_hash_table_size(entry->recent) == LOGIN_CACHE_RECENT_ADDRESSES) {
        g_clear_pointer(&entry->older, g_hash_table_unref);
        entry->older = entry->recent;
        entry->recent = create_address_set();
    }
    g_hash_table_add(entry->recent, g_strdup(address));
}

bool login_cache_admits(struct login_cache *cache, struct caller caller,
                        const struct digest *credentials, const char *address)
{
    struct entry *entry = find(cache, caller, credentials);
    if (entry == NULL)
        return false;
    if (g_hash_table_contains(entry->recent, address))
        return true;
    if (entry->older == NULL || !g_hash_table_contains(entry->older, address))
        return false;
    remember_address(entry, address);
    return true;
}

static void forget_deleted_users(struct login_cache *cache, const struct catalog *catalog)
{
    GHashTableIter cursor;
    g_hash_table_iter_init(&cursor, cache->entries);
    for (void *entry; g_hash_table_iter_next(&cursor, &entry, NULL);) {
        if (catalog_find_user_id(catalog, ((const struct entry *)entry)->caller.user_id) == NULL)
            g_hash_table_iter_remove(&cursor);
    }
    cache->sweep_size = 2 * (size_t)g_hash_table_size(cache->entries);
}

void login_cache_add(struct login_cache *cache, const struct catalog *catalog, struct caller caller,
                     struct digest credentials, const char *address)
{
    if (g_hash_table_size(cache->entries) >= cache->sweep_size)
        forget_deleted_users(cache, catalog);
    struct entry *entry = find(cache, caller, &credentials);
    if (entry == NULL) {
        entry = g_new(struct entry, 1);
        *entry = (struct entry){caller, credentials, .recent = create_address_set()};
        g_hash_table_add(cache->entries, entry);
    }
    remember_address(entry, address);
}
