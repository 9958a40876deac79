/* sim_runtime.h: an event loop on virtual time. A job's work runs whole, at a random later moment,
 * and the time that it takes delays its `done` rather than the loop. */
#pragma once

#include "sim.h"

#include "base/runtime.h"

/* What a true wall clock shows when the steady one shows 0. */
#define WALL_ORIGIN_MS UINT64_C(1800000000000)

struct wall_step {
    uint64_t from_ms;
    uint64_t to_ms;
};

struct sim_runtime {
    struct runtime runtime;
    struct sim *sim;
    struct logger logger;
    struct heap events;

    uint64_t max_job_delay_us;
    uint64_t pool_delay_us;    /* added to each stage of every job in the pool */
    uint64_t journal_delay_us; /* the same, for the journal's */
    uint64_t journal_lane_free_us;
    uint32_t input_percent; /* how often it says that input is waiting */
    uint32_t unfinished_jobs;
    bool in_job;

    uint64_t wall_origin_ms;
    uint64_t wall_peak_ms; /* the latest time shown before the last step */
    uint64_t lowest_origin_ms;
    uint32_t wall_steps;
    GArray *wall_history; /* of struct wall_step */
};

void sim_runtime_init(struct sim_runtime *runtime, struct sim *sim);

/* Drops the events that have yet to run. */
void sim_runtime_free(struct sim_runtime *runtime);

/* Runs `action` on the loop. It cannot be called off. */
void sim_runtime_after(struct sim_runtime *runtime, uint64_t delay_us, void (*action)(void *),
                       void *context);

/* When its next event or timer is due, or NEVER. */
uint64_t sim_runtime_due_us(const struct sim_runtime *runtime);

/* Sleeps until something is due, or until `limit_us`, and runs one turn. */
void sim_runtime_turn(struct sim_runtime *runtime, uint64_t limit_us);

void sim_runtime_step_wall(struct sim_runtime *runtime, int64_t change_ms);

/* The latest time that the wall clock has ever shown. */
uint64_t sim_runtime_wall_peak_ms(struct sim_runtime *runtime);
