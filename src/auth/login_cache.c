#include "auth/login_cache.h"

struct entry {
    struct caller caller; /* first, as its user id is the key */
    struct digest credentials;
};

void login_cache_init(struct login_cache *cache)
{
    *cache = (struct login_cache){
        .entries = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
    };
}

void login_cache_clear(struct login_cache *cache)
{
    g_hash_table_unref(cache->entries);
}

bool login_cache_has(const struct login_cache *cache, struct caller caller,
                     const struct digest *credentials)
{
    const struct entry *entry = g_hash_table_lookup(cache->entries, &caller.user_id);
    return entry != NULL && entry->caller.password_revision == caller.password_revision &&
           digest_equal(&entry->credentials, credentials);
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
                     struct digest credentials)
{
    if (g_hash_table_size(cache->entries) >= cache->sweep_size)
        forget_deleted_users(cache, catalog);
    struct entry entry = {caller, credentials};
    g_hash_table_add(cache->entries, g_memdup2(&entry, sizeof entry));
}
