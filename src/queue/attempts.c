#include "queue/attempts.h"

static void free_attempt(void *memory)
{
    struct consume_attempt *attempt = memory;
    g_ptr_array_unref(attempt->entries);
    g_free(attempt);
}

static struct consume_attempt *attempt_of(const struct attempts *attempts,
                                          const struct unsettled *entry)
{
    return attempts->by_entry != NULL ? g_hash_table_lookup(attempts->by_entry, entry) : NULL;
}

const struct consume_attempt *attempts_find(const struct attempts *attempts, uint64_t id)
{
    return attempts->by_id != NULL ? g_hash_table_lookup(attempts->by_id, &id) : NULL;
}

uint64_t attempts_id_of(const struct attempts *attempts, const struct unsettled *entry)
{
    const struct consume_attempt *attempt = attempt_of(attempts, entry);
    return attempt != NULL ? attempt->id : 0;
}

void attempts_join(struct attempts *attempts, struct unsettled *entry, uint64_t id)
{
    if (attempts->by_id == NULL) {
        attempts->by_id = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_attempt, NULL);
        attempts->by_entry = g_hash_table_new(NULL, NULL);
    }
    struct consume_attempt *attempt = g_hash_table_lookup(attempts->by_id, &id);
    if (attempt == NULL) {
        attempt = g_new(struct consume_attempt, 1);
        *attempt = (struct consume_attempt){id, g_ptr_array_new()};
        g_hash_table_add(attempts->by_id, attempt); /* the id is its first member */
    }
    g_ptr_array_add(attempt->entries, entry);
    g_hash_table_insert(attempts->by_entry, entry, attempt);
}

void attempts_forget(struct attempts *attempts, const struct unsettled *entry)
{
    struct consume_attempt *attempt = attempt_of(attempts, entry);
    if (attempt == NULL)
        return;
    for (guint i = 0; i < attempt->entries->len; i++)
        g_hash_table_remove(attempts->by_entry, g_ptr_array_index(attempt->entries, i));
    g_hash_table_remove(attempts->by_id, attempt);
}

void attempts_clear(struct attempts *attempts)
{
    g_clear_pointer(&attempts->by_entry, g_hash_table_unref);
    g_clear_pointer(&attempts->by_id, g_hash_table_unref);
}
