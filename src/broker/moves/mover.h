/* mover.h: what the two ends of moves share. Private to src/broker/moves. */
#pragma once

#include "broker/moves/protocol.h"
#include "broker/moves/quarantine.h"
#include "broker/node.h"

/* How soon a step that has failed, or a proposal that has come to nothing, is tried again. */
#define MOVE_RETRY_MS UINT64_C(250)

struct mover {
    struct broker *broker;
    struct timer review_timer;
    struct list arrivals;
    struct list departures;
    uint64_t run;
    uint64_t next_read_steady_us; /* the throttle, which all arrivals share */
    struct quarantine quarantine;
};

/* Good until control returns to the loop. */
struct move_site {
    const struct placement *placement;
    struct partition *partition;
};

/* False if the move is over. */
bool mover_locate(const struct mover *mover, struct move_id move, struct move_site *site);

/* Nothing says what comes of it but the placement. It is dropped if there is no leader. */
void mover_propose(struct mover *mover, struct move_id move, enum catalog_action action);

bool mover_has_leader(const struct mover *mover);

/* Says which partition it is about. */
void mover_log(const struct mover *mover, struct partition_id partition, enum log_level level,
               const char *format, ...) G_GNUC_PRINTF(4, 5);

static inline uint64_t mover_now_ms(const struct mover *mover)
{
    return runtime_steady_ms(mover->broker->runtime);
}
