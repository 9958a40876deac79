/* workload.h: clients that do whatever the dice say, many at once. Each seed favours other
 * commands, so that some runs build deep backlogs and others keep polls waiting. */
#pragma once

#include "request.h"

enum {
    WORKLOAD_MAX_ACTIONS = 16,
};

struct workload {
    struct world *world;
    uint32_t weights[WORKLOAD_MAX_ACTIONS];
    uint32_t total_weight;
    uint32_t topic_count;
    uint32_t max_payload_bytes;
    uint32_t max_pause_us;
    uint32_t straggler_percent; /* of deliveries, which nobody means to settle */
    GPtrArray *held;            /* the model's leases that a client means to settle */
    bool is_running;
};

void workload_init(struct workload *workload, struct world *world);
void workload_free(struct workload *workload);

/* Returns early if the broker goes down. Requests may still be open afterwards. */
void workload_run(struct workload *workload, uint32_t action_count);
