/* priority_order.h: an ordered set of 64-bit keys, each with a 32-bit value, for two or for
 * millions. It is a B+tree, so an entry costs about 14 bytes and a search misses the cache about
 * once, where a GTree would cost 56 and miss a dozen times. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    ORDER_MAX_LEVELS = 10, /* more than 2^32 entries need */
    ORDER_MAX_PREFETCH = 32,
};

struct __attribute__((packed, aligned(4))) order_entry {
    uint64_t key;
    uint32_t value;
};

/* Zeroed is empty, and an empty order holds no memory. */
struct order {
    struct order_node *root;
};

/* Orders the values of equal keys. It is asked only about entries that are present, or that are
 * being inserted. Where there is none, the lower value is first. */
struct tie_breaker {
    bool (*precedes)(const void *context, uint32_t left, uint32_t right);
    const void *context;
};

/* The way from a leaf, at level 0, up to the root. Valid until the order next changes. */
struct order_walk {
    struct order_node *nodes[ORDER_MAX_LEVELS];
    uint32_t positions[ORDER_MAX_LEVELS];
    uint32_t levels; /* 0 at the end */
};

/* The entry must be absent for the first, and present for the second. `ties` may be NULL. */
void order_insert(struct order *order, struct order_entry entry, const struct tie_breaker *ties);
void order_remove(struct order *order, struct order_entry entry, const struct tie_breaker *ties);

/* With a key of UINT64_MAX if there is none. */
struct order_entry order_first(const struct order *order);

/* Begins at the first entry whose key is `key` or more. */
void order_walk_from(struct order_walk *walk, const struct order *order, uint64_t key);
bool order_walk_next(struct order_walk *walk, struct order_entry *entry);

/* Starts to bring the leaves for these keys into the processor's cache. */
void order_prefetch(const struct order *order, const uint64_t *keys, uint32_t count);

void order_clear(struct order *order);
