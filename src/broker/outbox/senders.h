/* senders.h: how far a partition has stored what other nodes' outboxes hold for it, so that a
 * delivery which is sent again adds nothing. It is part of the partition, and moves with it.
 *
 * A message is known by its sender, its run and its offset in the outbox. A run is a random number
 * for the messages that one process added, so a node that is restored from a backup and gives out
 * old offsets again is not taken to repeat itself. A sender goes on to a run only once it durably
 * knows that the earlier ones are stored, so its latest alone would do after a crash. The others
 * are kept against its backups.
 *
 * STATE_SENDERS is the body of a RECORD_DELIVERED for each, the least recently used first. */
#pragma once

#include "base/error.h"
#include "base/wire.h"

#include <glib.h>

enum {
    SENDERS_RUNS_EACH = 16,
};

struct sender_progress {
    uint64_t node;
    uint64_t run; /* in a record, 0 forgets all of the node's */
    uint64_t next_offset;
};

/* Zeroed is empty. */
struct senders {
    GArray *runs; /* of struct sender_progress */
};

/* 0 for a run that it does not know. */
uint64_t senders_next_offset(const struct senders *senders, uint64_t node, uint64_t run);

void senders_put_progress(struct buffer *out, struct sender_progress progress);

/* Takes a record's body, or the state entry. */
bool senders_apply(struct senders *senders, struct slice bytes, struct error *error);

void senders_save(const struct senders *senders, struct buffer *value);
void senders_clear(struct senders *senders);

static inline guint senders_count(const struct senders *senders)
{
    return senders->runs != NULL ? senders->runs->len : 0;
}

static inline struct sender_progress senders_at(const struct senders *senders, guint index)
{
    return g_array_index(senders->runs, struct sender_progress, index);
}
