/* plans.h: the random calls that a client makes of one queue. Scores are few, so that ranks tie. */
#pragma once

#include "call.h"

/* What the client remembers of its queue. Nothing is judged by it. */
struct memory {
    uint32_t id_count;
    uint32_t ttl_percent;
    bool sets_limits;
    uint32_t pulled;   /* a set of numbers, to be settled */
    uint32_t doubtful; /* another, to be looked at */
    struct item last_added[CALL_IDS];
};

void memory_init(struct memory *memory, struct sim *sim);
void memory_note(struct memory *memory, const struct ranked_call *answered);

/* Neither sets the call's queue. `versions` counts the texts that have been made up. */
struct ranked_call plan_any(struct memory *memory, struct sim *sim, uint32_t *versions);

/* An add that is likely to give a waiting pull something. */
struct ranked_call plan_waking(const struct memory *memory, struct sim *sim,
                               const struct ranked_call *pull);
