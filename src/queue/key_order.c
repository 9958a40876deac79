/* Every delivery and every ack of an ordered topic comes here. Keys are hashes already, so the
 * lines are chained from a plain array by their low bits, at a fraction of a GHashTable's cost. */
#include "queue/key_order.h"

enum {
    MIN_BUCKETS = 16,
    /* Most look-ups are for a key that has no line, and those are quickest at an empty bucket. */
    MIN_BUCKETS_PER_LINE = 2,
    MAX_BUCKETS_PER_LINE = 32,
};

static struct key_line **bucket_of(const struct key_order *order, uint64_t key)
{
    return &order->buckets[key & (order->bucket_count - 1)];
}

static void chain(struct key_order *order, struct key_line *line)
{
    struct key_line **bucket = bucket_of(order, line->key);
    line->next_in_bucket = *bucket;
    *bucket = line;
}

static void resize(struct key_order *order, size_t bucket_count)
{
    struct key_order old = *order;
    order->buckets = g_new0(struct key_line *, bucket_count);
    order->bucket_count = bucket_count;
    for (size_t i = 0; i < old.bucket_count; i++) {
        for (struct key_line *line; (line = old.buckets[i]) != NULL;) {
            old.buckets[i] = line->next_in_bucket;
            chain(order, line);
        }
    }
    g_free(old.buckets);
}

static struct key_line *add_line(struct key_order *order, uint64_t key)
{
    if (++order->line_count * MIN_BUCKETS_PER_LINE > order->bucket_count)
        resize(order, MAX(2 * order->bucket_count, (size_t)MIN_BUCKETS));
    struct key_line *line = g_new(struct key_line, 1);
    *line = (struct key_line){.key = key};
    list_init(&line->entries);
    chain(order, line);
    return line;
}

static void remove_line(struct key_order *order, struct key_line *line)
{
    struct key_line **place = bucket_of(order, line->key);
    while (*place != line)
        place = &(*place)->next_in_bucket;
    *place = line->next_in_bucket;
    g_free(line);
    if (--order->line_count * MAX_BUCKETS_PER_LINE < order->bucket_count &&
        order->bucket_count > MIN_BUCKETS)
        resize(order, order->bucket_count / 2);
}

struct key_line *key_order_find(const struct key_order *order, uint64_t key)
{
    struct key_line *line = order->line_count > 0 ? *bucket_of(order, key) : NULL;
    while (line != NULL && line->key != key)
        line = line->next_in_bucket;
    return line;
}

void key_order_join(struct key_order *order, struct unsettled *entry, uint64_t key)
{
    entry->line = key_order_find(order, key);
    if (entry->line == NULL)
        entry->line = add_line(order, key);
    list_append(&entry->line->entries, &entry->in_line);
}

struct key_line *key_order_leave(struct key_order *order, struct unsettled *entry)
{
    struct key_line *line = g_steal_pointer(&entry->line);
    link_remove(&entry->in_line);
    if (!list_is_empty(&line->entries))
        return line;
    remove_line(order, line);
    return NULL;
}

void key_order_clear(struct key_order *order)
{
    for (size_t i = 0; i < order->bucket_count; i++) {
        for (struct key_line *line; (line = order->buckets[i]) != NULL; g_free(line))
            order->buckets[i] = line->next_in_bucket;
    }
    g_free(order->buckets);
    *order = (struct key_order){0};
}
