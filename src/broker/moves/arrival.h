/* arrival.h: the target's end of a move. One function looks at how things stand and takes the next
 * step, and whatever that step waits for calls it again. */
#pragma once

#include "broker/moves/mover.h"
#include "broker/moves/staging.h"

/* What holds for one try, from its first listing until it fails. */
struct attempt {
    uint32_t rounds;
    uint32_t idle_rounds; /* that left about as much to copy as they found */
    uint64_t round_bytes; /* that were missing as the last one began */
    bool should_seal;

    /* Ids can be most of the state, so each round ends with the pages of them that are full. */
    bool wants_ids;
    uint64_t next_id_page;

    /* Once the source has said that it is sealed. */
    bool is_sealed;
    struct listing seal; /* without its slices */

    struct buffer state; /* entries: before the seal, only ids */
    size_t journaled_size;
    bool has_made_partition;
};

struct arrival {
    struct mover *mover;
    struct move_id move;
    struct link in_mover;
    struct move_report report;
    struct staging staging;
    struct attempt attempt;

    struct call call;
    struct waiter waiter;
    struct timer timer;
    struct timer hold_timer;
    uint64_t asked_steady_us;
    uint64_t paused_until_steady_ms;
    uint64_t frozen_steady_ms; /* when it asked for the seal, or found it */

    bool gives_up;
    enum catalog_action proposed; /* these two: the latest proposal */
    uint64_t proposed_steady_ms;
    bool has_awaited_commit;
    bool is_over; /* but for a write that it must wait for */
};

/* Accepts a move that has one. */
void arrival_begin(struct mover *mover, struct move_id move, const struct placement *placement);

void arrivals_review(struct mover *mover);
void arrivals_clear(struct mover *mover);

/* For the files of its steps */

/* It may free the arrival, which none of the others does. */
void arrival_advance(struct arrival *arrival);
void arrival_advance_in(struct arrival *arrival, uint64_t delay_ms);

/* Ends the attempt. Another follows after a pause, unless the move must be given up. */
void arrival_fail(struct arrival *arrival, const struct error *failure);

/* Only reports it. */
void arrival_block(struct arrival *arrival, const char *reason, const struct error *failure);

/* Whether it may journal now. Otherwise it is waiting, or has failed. */
bool arrival_admit(struct arrival *arrival, enum store_need need);

/* In arrival_copy.c */

/* Takes a step towards having the sealed files and state. False if there is state to journal. */
bool arrival_fetch(struct arrival *arrival);
void arrival_on_stored(struct staging *staging, const struct error *failure);
void arrival_on_hold_timer(struct timer *timer);

/* In arrival_journal.c */

/* Journals some of the state, and after the last of a sealed one the record that it is whole. */
void arrival_journal(struct arrival *arrival, struct partition *partition);
