/* unsettled.h: the sparse set of messages that a consumer has taken and not yet settled.
 * Offsets enter in rising order, so a sorted array serves for both look-up and order. */
#pragma once

#include "base/heap.h"

#include <glib.h>

/* These numbers are stored. */
enum unsettled_state {
    UNSETTLED_LEASED = 0,
    UNSETTLED_READY = 1,
    UNSETTLED_DELAYED = 2,   /* backing off */
    UNSETTLED_BLOCKED = 3,   /* waiting for its key */
    UNSETTLED_EXHAUSTED = 4, /* about to become a dead letter, or to be dropped */
};

struct unsettled {
    uint64_t offset;
    enum unsettled_state state;
    uint32_t deliveries;
    uint64_t first_delivered_ms;
    uint64_t leased_ms;
    uint64_t nonce;
    struct heap_node node; /* keyed by its deadline while leased, and by its offset while ready */
};

/* Zeroed is empty. */
struct unsettled_set {
    GArray *slots; /* a removal leaves a vacancy, until vacancies are the majority */
    guint first;   /* the slots before this are vacant */
    guint count;
};

/* `offset` is above every other that has been added. The set owns the zeroed result. */
struct unsettled *unsettled_add(struct unsettled_set *set, uint64_t offset);

void unsettled_remove(struct unsettled_set *set, struct unsettled *entry);

/* The entry at `offset`, or NULL. */
struct unsettled *unsettled_find(const struct unsettled_set *set, uint64_t offset);

/* Goes through the entries from `offset` on, in order. The set must not change meanwhile. */
struct unsettled_walk {
    const struct unsettled_set *set;
    guint slot;
};

struct unsettled_walk unsettled_walk_from(const struct unsettled_set *set, uint64_t offset);

/* NULL at the end. */
struct unsettled *unsettled_walk_next(struct unsettled_walk *walk);

/* The entry with the lowest offset, or NULL. */
struct unsettled *unsettled_first(const struct unsettled_set *set);

void unsettled_clear(struct unsettled_set *set);
