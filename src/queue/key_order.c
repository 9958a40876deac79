#include "queue/key_order.h"

struct key_line *key_order_find(const struct key_order *order, uint64_t key)
{
    return order->lines != NULL ? g_hash_table_lookup(order->lines, &key) : NULL;
}

void key_order_join(struct key_order *order, struct unsettled *entry, uint64_t key)
{
    if (order->lines == NULL)
        order->lines = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    entry->line = g_hash_table_lookup(order->lines, &key);
    if (entry->line == NULL) {
        entry->line = g_new(struct key_line, 1);
        *entry->line = (struct key_line){.key = key};
        list_init(&entry->line->entries);
        g_hash_table_add(order->lines, entry->line); /* the key is its first member */
    }
    list_append(&entry->line->entries, &entry->in_line);
}

struct key_line *key_order_leave(struct key_order *order, struct unsettled *entry)
{
    struct key_line *line = g_steal_pointer(&entry->line);
    link_remove(&entry->in_line);
    if (!list_is_empty(&line->entries))
        return line;
    g_hash_table_remove(order->lines, line);
    return NULL;
}

void key_order_clear(struct key_order *order)
{
    g_clear_pointer(&order->lines, g_hash_table_unref);
}
