/* catalog_follower.h: keeps this node's partitions in step with the catalog.
 *
 * Each partition journals the catalog revision that it has taken up, so a change takes effect
 * exactly once however often the history is replayed. Nothing is acted on until that history has
 * caught up, and data is deleted only for a tombstone, never for a missing entry. */
#pragma once

#include "broker/command.h"

struct catalog_follower {
    struct list proposers; /* the waiters of commands whose entry is yet to be applied */
    GHashTable *unapplied; /* the tokens of such entries, even if their command is cancelled */

    /* Tombstones are forgotten one at a time, once the deletion is durable here. */
    uint64_t forgetting_id; /* 0 between them */
    uint64_t forgetting_token;
    struct waiter deletion;
    struct timer retry_timer;
};

void catalog_follower_init(struct catalog_follower *follower);
void catalog_follower_start(struct broker *broker);
void catalog_follower_clear(struct broker *broker);
