/* key_order.h: for each key, the line that a consumer's unsettled messages with that key form.
 * A key is a salted 64-bit hash, and never 0. Two that collide only wait for one another. */
#pragma once

#include "queue/unsettled.h"

struct key_line {
    uint64_t key;
    struct key_line *next_in_bucket;
    struct list entries; /* in offset order, and never empty */
    uint32_t held;       /* those of them that are leased, backing off or exhausted */
};

/* Zeroed is empty. */
struct key_order {
    struct key_line **buckets;
    size_t bucket_count; /* a power of two */
    size_t line_count;
};

/* NULL if no unsettled message has the key. */
struct key_line *key_order_find(const struct key_order *order, uint64_t key);

/* Puts `entry` at the end of its key's line. */
void key_order_join(struct key_order *order, struct unsettled *entry, uint64_t key);

/* Returns the line, or NULL if `entry` was the last in it. */
struct key_line *key_order_leave(struct key_order *order, struct unsettled *entry);

void key_order_clear(struct key_order *order);

/* The entry at a link of `line`, or NULL if that is past either end. */
static inline struct unsettled *key_line_entry(const struct key_line *line, struct link *link)
{
    return link != &line->entries.ends ? CONTAINER_OF(link, struct unsettled, in_line) : NULL;
}

static inline struct unsettled *key_line_first(const struct key_line *line)
{
    return key_line_entry(line, line->entries.ends.next);
}

static inline struct unsettled *key_line_last(const struct key_line *line)
{
    return key_line_entry(line, line->entries.ends.previous);
}

/* An entry's neighbours. NULL for none, as with one that has no key. */

static inline struct unsettled *key_line_after(const struct unsettled *entry)
{
    return entry->line != NULL ? key_line_entry(entry->line, entry->in_line.next) : NULL;
}

static inline struct unsettled *key_line_before(const struct unsettled *entry)
{
    return entry->line != NULL ? key_line_entry(entry->line, entry->in_line.previous) : NULL;
}
