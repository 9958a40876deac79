#include "sim_runtime.h"

#include "base/list.h"

#include <inttypes.h>

struct event {
    struct heap_node node;
    void (*action)(void *context);
    void *context;
};

struct running_job {
    struct sim_runtime *runtime;
    struct job *job;
    enum lane lane;
};

static struct sim_runtime *simulated(struct runtime *runtime)
{
    return CONTAINER_OF(runtime, struct sim_runtime, runtime);
}

static uint64_t wall_ms(struct runtime *runtime)
{
    return simulated(runtime)->wall_origin_ms + runtime_steady_ms(runtime);
}

static uint64_t steady_us(struct runtime *runtime)
{
    return simulated(runtime)->sim->now_us;
}

static uint64_t random_number(struct runtime *runtime)
{
    GRand *dice = simulated(runtime)->sim->dice;
    uint64_t high = g_rand_int(dice);
    return high << 32 | g_rand_int(dice);
}

static uint64_t job_delay_us(struct sim_runtime *runtime)
{
    return sim_magnitude(runtime->sim, 1, runtime->max_job_delay_us);
}

/* The journal's one thread keeps its jobs in order. */
static void schedule_stage(struct running_job *running, uint64_t delay_us, void (*stage)(void *))
{
    struct sim_runtime *runtime = running->runtime;
    uint64_t due_us = runtime->sim->now_us + delay_us;
    due_us += running->lane == LANE_POOL ? runtime->pool_delay_us : runtime->journal_delay_us;
    if (running->lane == LANE_JOURNAL) {
        due_us = MAX(due_us, runtime->journal_lane_free_us + 1);
        runtime->journal_lane_free_us = due_us;
    }
    sim_runtime_after(runtime, due_us - runtime->sim->now_us, stage, running);
}

static void finish_job(void *context)
{
    g_autofree struct running_job *running = context;
    running->runtime->unfinished_jobs--;
    running->job->done(running->job);
}

static void work_job(void *context)
{
    struct running_job *running = context;
    struct sim_runtime *runtime = running->runtime;
    uint64_t started_us = runtime->sim->now_us;

    runtime->in_job = true;
    running->job->work(running->job);
    runtime->in_job = false;

    uint64_t took_us = runtime->sim->now_us - started_us;
    runtime->sim->now_us = started_us;
    schedule_stage(running, took_us + job_delay_us(runtime), finish_job);
}

static void submit(struct runtime *base, struct job *job, enum lane lane)
{
    struct sim_runtime *runtime = simulated(base);
    CHECK(!runtime->in_job, "a job was submitted from off the loop");
    struct running_job *running = g_new(struct running_job, 1);
    *running = (struct running_job){runtime, job, lane};
    runtime->unfinished_jobs++;
    schedule_stage(running, job_delay_us(runtime), work_job);
}

/* Looking takes time, so a timer that is then started with no delay fires in the next turn. */
static bool has_input(struct runtime *base)
{
    struct sim_runtime *runtime = simulated(base);
    runtime->sim->now_us++;
    return sim_chance(runtime->sim, runtime->input_percent);
}

static const struct runtime_operations operations = {
    .wall_ms = wall_ms,
    .steady_us = steady_us,
    .random = random_number,
    .submit = submit,
    .has_input = has_input,
};

void sim_runtime_init(struct sim_runtime *runtime, struct sim *sim)
{
    *runtime = (struct sim_runtime){
        .runtime = {.operations = &operations, .logger = &runtime->logger},
        .sim = sim,
        .logger = {.stream = sim->verbose ? stderr : NULL},
        .max_job_delay_us = 1000,
        .input_percent = 25,
        .wall_origin_ms = WALL_ORIGIN_MS,
        .lowest_origin_ms = WALL_ORIGIN_MS,
        .wall_history = g_array_new(false, false, sizeof(struct wall_step)),
    };
}

static struct event *take_event(struct sim_runtime *runtime)
{
    struct event *event = CONTAINER_OF(heap_first(&runtime->events), struct event, node);
    heap_remove(&runtime->events, &event->node);
    return event;
}

void sim_runtime_free(struct sim_runtime *runtime)
{
    while (runtime->events.count > 0)
        g_free(take_event(runtime));
    g_array_unref(runtime->wall_history);
    heap_free(&runtime->events);
    heap_free(&runtime->runtime.timers);
}

void sim_runtime_after(struct sim_runtime *runtime, uint64_t delay_us, void (*action)(void *),
                       void *context)
{
    struct event *event = g_new(struct event, 1);
    *event = (struct event){.action = action, .context = context};
    heap_insert(&runtime->events, &event->node, runtime->sim->now_us + MAX(delay_us, 1U));
}

uint64_t sim_runtime_due_us(const struct sim_runtime *runtime)
{
    return MIN(heap_first_key(&runtime->events), heap_first_key(&runtime->runtime.timers));
}

void sim_runtime_turn(struct sim_runtime *runtime, uint64_t limit_us)
{
    struct sim *sim = runtime->sim;
    uint64_t due_us = sim_runtime_due_us(runtime);

    /* A turn takes time, so that a loop which spins still reaches every deadline. */
    uint64_t woken_us = MAX(sim->now_us + 1, MIN(due_us, limit_us));
    sim->now_us = woken_us;
    while (heap_first_key(&runtime->events) <= woken_us) {
        g_autofree struct event *event = take_event(runtime);
        event->action(event->context);
    }
    runtime_run_timers(&runtime->runtime);
}

void sim_runtime_step_wall(struct sim_runtime *runtime, int64_t change_ms)
{
    sim_trace(runtime->sim, "the wall clock steps by %" PRId64 " ms", change_ms);
    sim_count(runtime->sim, TALLY_CLOCK_STEP);
    runtime->wall_peak_ms = sim_runtime_wall_peak_ms(runtime);
    uint64_t from_ms = wall_ms(&runtime->runtime);
    struct wall_step step = {from_ms, from_ms + (uint64_t)change_ms};
    g_array_append_val(runtime->wall_history, step);
    runtime->wall_origin_ms += (uint64_t)change_ms;
    runtime->lowest_origin_ms = MIN(runtime->lowest_origin_ms, runtime->wall_origin_ms);
    runtime->wall_steps++;
}

uint64_t sim_runtime_wall_peak_ms(struct sim_runtime *runtime)
{
    return MAX(runtime->wall_peak_ms, wall_ms(&runtime->runtime));
}
