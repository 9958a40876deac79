/* runtime.h: clocks, randomness, timers and background work, behind one interface so that a test
 * can run a whole broker from a seed. Only `job.work` runs off the loop thread. */
#pragma once

#include "base/heap.h"
#include "base/log.h"
#include "base/units.h"

struct runtime;

/* Work that may block. The submitter keeps it alive until `done`. */
struct job {
    void (*work)(struct job *job); /* on another thread; touches only what the job was given */
    void (*done)(struct job *job); /* on the loop, on a later turn */
};

enum lane {
    LANE_JOURNAL, /* a thread of its own, so that a commit never queues behind other work */
    LANE_POOL,    /* several threads, in no fixed order */
};

struct runtime_operations {
    uint64_t (*wall_ms)(struct runtime *runtime);   /* Unix time; may step either way */
    uint64_t (*steady_us)(struct runtime *runtime); /* never steps; at least a second at start */
    uint64_t (*random)(struct runtime *runtime);
    void (*submit)(struct runtime *runtime, struct job *job, enum lane lane);
    bool (*has_input)(struct runtime *runtime); /* so the next turn would start with no wait */
};

/* An implementation embeds this, and calls runtime_run_timers at the end of every turn. */
struct runtime {
    const struct runtime_operations *operations;
    const struct logger *logger;
    struct heap timers;
};

/* Set `fire` and zero the rest. A timer is stopped when it fires, and may be started again. */
struct timer {
    void (*fire)(struct timer *timer);
    struct heap_node node;
};

/* The order of the work that ends a turn. */
enum turn_step {
    TURN_RECEIVE,
    TURN_DECIDE,
    TURN_ANSWER, /* before the commit, so that clients work while the disk does */
    TURN_SEND,   /* so that few system calls carry all that the steps above made */
    TURN_COMMIT,
};

static inline uint64_t runtime_wall_ms(struct runtime *runtime)
{
    return runtime->operations->wall_ms(runtime);
}

static inline uint64_t runtime_steady_us(struct runtime *runtime)
{
    return runtime->operations->steady_us(runtime);
}

static inline uint64_t runtime_steady_ms(struct runtime *runtime)
{
    return runtime_steady_us(runtime) / 1000;
}

static inline uint64_t runtime_random(struct runtime *runtime)
{
    return runtime->operations->random(runtime);
}

static inline void runtime_submit(struct runtime *runtime, struct job *job, enum lane lane)
{
    runtime->operations->submit(runtime, job, lane);
}

static inline bool runtime_has_input(struct runtime *runtime)
{
    return runtime->operations->has_input(runtime);
}

/* Fires every timer that is due, those started meanwhile included. Returns the milliseconds until
 * the next one, or NEVER. */
uint64_t runtime_run_timers(struct runtime *runtime);

/* These three keep the earlier time if the timer is already running. */
void timer_start(struct runtime *runtime, struct timer *timer, uint64_t delay_ms);
void timer_start_this_turn(struct runtime *runtime, struct timer *timer, enum turn_step step);

/* For a time on the wall clock. That may step, so the timer fires after `max_delay_ms` at the
 * latest and never in this turn, and its owner must look at the clock again. */
void timer_start_by_wall(struct runtime *runtime, struct timer *timer, uint64_t wall_ms,
                         uint64_t max_delay_ms);

/* Accepts a stopped timer. */
void timer_stop(struct runtime *runtime, struct timer *timer);

static inline bool timer_is_running(const struct timer *timer)
{
    return heap_node_is_held(&timer->node);
}
