/* hand.h: the messages of a priority queue that one client holds, from its pull to its ack; and the
 * ids and scores that both priority drivers give.
 *
 * An id is made from its payload's sequence number. Scores are whole, and look random but are the
 * same in every run. */
#pragma once

#include "load/driver.h"

enum {
    HAND_ID_BYTES = 20,
    HAND_LEASE_MS = 5 * 60 * 1000, /* so that none ends by itself */
};

struct held_message {
    uint64_t sequence;
    uint64_t score;
};

struct hand {
    struct held_message messages[MAX_BATCH];
};

void hand_append_id(struct buffer *out, uint64_t sequence);

uint64_t hand_first_score(uint64_t sequence);

/* Counts a message whose payload the ledger has received. Fails the run if `id` is another's, or
 * if the pull did not ask for so many. */
void hand_take(struct hand *hand, struct session *session, struct slice id,
               struct held_message message);

/* For an ack: returns the message with a later score, anywhere in the queue. It may be pulled again
 * from now on, since that answer can overtake the ack's. */
struct held_message hand_release(const struct hand *hand, struct session *session, uint32_t index);
