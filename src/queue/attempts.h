/* attempts.h: which messages each named consume took, so that a client which lost the answer can
 * ask for it again. An attempt is kept whole or not at all, and a message is in at most one, so
 * they cost no more memory than the unsettled messages do. An id is a salted hash, and never 0. */
#pragma once

#include "queue/unsettled.h"

struct consume_attempt {
    uint64_t id;
    GPtrArray *entries; /* of struct unsettled; never empty, and in order within each key */
};

/* Zeroed is empty. */
struct attempts {
    GHashTable *by_id;
    GHashTable *by_entry;
};

/* NULL for none. */
const struct consume_attempt *attempts_find(const struct attempts *attempts, uint64_t id);

/* 0 if it is in none. */
uint64_t attempts_id_of(const struct attempts *attempts, const struct unsettled *entry);

/* `entry` must be in none. */
void attempts_join(struct attempts *attempts, struct unsettled *entry, uint64_t id);

/* Forgets all of the attempt that `entry` is in, if there is one. */
void attempts_forget(struct attempts *attempts, const struct unsettled *entry);

void attempts_clear(struct attempts *attempts);
