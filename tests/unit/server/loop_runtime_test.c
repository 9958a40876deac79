#include "base/list.h"
#include "server/loop_runtime.h"
#include "unit/test.h"

#include <glib.h>

enum {
    POOL_THREADS = 8,
};

struct rig {
    uv_loop_t loop;
    struct logger logger;
    struct runtime *runtime;
};

static void rig_open(struct rig *rig)
{
    struct error error;
    *rig = (struct rig){0};
    g_unsetenv("UV_THREADPOOL_SIZE");
    EXPECT_EQUAL(uv_loop_init(&rig->loop), 0);
    rig->runtime = loop_runtime_create(&rig->loop, &rig->logger, &error);
}

static void rig_close(struct rig *rig)
{
    loop_runtime_destroy(rig->runtime);
    uv_run(&rig->loop, UV_RUN_DEFAULT);
    EXPECT_EQUAL(uv_loop_close(&rig->loop), 0);
}

struct meeting {
    struct job job;
    uv_barrier_t *barrier;
    GThread *finished_on;
};

static void meet(struct job *job)
{
    uv_barrier_wait(CONTAINER_OF(job, struct meeting, job)->barrier);
}

static void on_met(struct job *job)
{
    CONTAINER_OF(job, struct meeting, job)->finished_on = g_thread_self();
}

TEST(a_journal_job_runs_while_all_eight_pool_threads_are_busy)
{
    struct rig rig;
    rig_open(&rig);
    struct meeting meetings[POOL_THREADS + 1];
    uv_barrier_t barrier;
    EXPECT_EQUAL(uv_barrier_init(&barrier, POOL_THREADS + 1), 0);
    for (size_t i = 0; i <= POOL_THREADS; i++) {
        meetings[i] = (struct meeting){.job = {meet, on_met}, .barrier = &barrier};
        runtime_submit(rig.runtime, &meetings[i].job, i < POOL_THREADS ? LANE_POOL : LANE_JOURNAL);
    }

    loop_runtime_finish_jobs(rig.runtime);
    for (size_t i = 0; i <= POOL_THREADS; i++)
        EXPECT(meetings[i].finished_on == g_thread_self());
    uv_barrier_destroy(&barrier);
    rig_close(&rig);
}

struct alarm {
    struct timer timer;
    struct rig *rig;
    uint64_t fired_at_us;
};

static void on_alarm(struct timer *timer)
{
    struct alarm *alarm = CONTAINER_OF(timer, struct alarm, timer);
    alarm->fired_at_us = runtime_steady_us(alarm->rig->runtime);
    uv_stop(&alarm->rig->loop);
}

TEST(a_timer_wakes_an_idle_loop_and_is_never_early)
{
    struct rig rig;
    rig_open(&rig);
    struct alarm alarm = {.timer.fire = on_alarm, .rig = &rig};
    uint64_t started_us = runtime_steady_us(rig.runtime);
    timer_start(rig.runtime, &alarm.timer, 20);

    loop_runtime_start_timers(rig.runtime);
    uv_run(&rig.loop, UV_RUN_DEFAULT);
    EXPECT(alarm.fired_at_us >= started_us + 20000);
    rig_close(&rig);
}

TEST(a_timer_that_is_due_waits_until_timers_are_started)
{
    struct rig rig;
    rig_open(&rig);
    struct alarm alarm = {.timer.fire = on_alarm, .rig = &rig};
    timer_start_this_turn(rig.runtime, &alarm.timer, TURN_COMMIT);
    uv_run(&rig.loop, UV_RUN_NOWAIT);
    EXPECT_EQUAL(alarm.fired_at_us, 0);

    loop_runtime_start_timers(rig.runtime);
    uv_run(&rig.loop, UV_RUN_NOWAIT);
    EXPECT(alarm.fired_at_us > 0);
    rig_close(&rig);
}

static void on_bell(G_GNUC_UNUSED uv_async_t *bell)
{
}

TEST(input_shows_until_a_turn_has_taken_it)
{
    struct rig rig;
    rig_open(&rig);
    uv_async_t bell;
    EXPECT_EQUAL(uv_async_init(&rig.loop, &bell, on_bell), 0);
    uv_run(&rig.loop, UV_RUN_NOWAIT);
    EXPECT(!runtime_has_input(rig.runtime));

    uv_async_send(&bell);
    EXPECT(runtime_has_input(rig.runtime));
    uv_run(&rig.loop, UV_RUN_NOWAIT);
    EXPECT(!runtime_has_input(rig.runtime));
    uv_close((uv_handle_t *)&bell, NULL);
    rig_close(&rig);
}

TEST(random_numbers_do_not_repeat_within_a_run_or_across_runs)
{
    static uint64_t drawn[2][2000];
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t run = 0; run < G_N_ELEMENTS(drawn); run++) {
        struct rig rig;
        rig_open(&rig);
        for (size_t i = 0; i < G_N_ELEMENTS(drawn[run]); i++) {
            drawn[run][i] = runtime_random(rig.runtime);
            EXPECT(g_hash_table_add(seen, &drawn[run][i]));
        }
        rig_close(&rig);
    }
}
