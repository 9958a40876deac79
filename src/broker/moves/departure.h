/* departure.h: the source's end of a move. It only answers, but for one thing: a partition that it
 * has sealed serves nobody, so it has the move aborted if the target does not get on. */
#pragma once

#include "broker/moves/mover.h"

struct departure {
    struct mover *mover;
    struct move_id move;
    struct link in_mover;
    struct list requests; /* for listings, while they wait */

    /* Once it is sealed. */
    uint64_t sealed_steady_ms;
    uint64_t heard_steady_ms;
    struct timer patience_timer;
    bool has_given_up;
    struct buffer state; /* empty until it is first asked for */
    uint64_t state_first_id_page;
    uint64_t state_checksum;
    uint64_t state_revision;
};

struct departure *departure_find_or_add(struct mover *mover, struct move_id move);

/* Frees those whose moves are over, and starts the clock on seals from before a restart. */
void departures_review(struct mover *mover);

/* The handler of CALL_MOVE. */
void departure_serve(void *context, struct incoming_call *incoming);

void departure_watch_seal(struct departure *departure);

/* As much as one answer carries. */
struct slice departure_state_from(const struct departure *departure, uint64_t position);

static inline bool move_has_sealed(struct move_id move, const struct partition *partition)
{
    return partition->custody == CUSTODY_SEALED && partition->sealed_for == move.epoch;
}

/* In departure_listings.c */

/* Answers a MOVE_LIST or a MOVE_SEAL. */
void departure_list(struct departure *departure, struct incoming_call *incoming, bool seals,
                    uint64_t first_id_page);
void departure_drop_requests(struct departure *departure);

/* In departure_reads.c */

/* Answers a MOVE_READ, whose `body` is past the source's run. */
void departure_read(struct partition *partition, struct incoming_call *incoming,
                    struct wire_reader *body);
