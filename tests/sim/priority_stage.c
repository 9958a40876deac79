#include "priority_stage.h"

#include "priority/inspection.h"
#include "priority/phases.h"
#include "request.h"

enum {
    AMBUSH_ACTIONS = 300,
    CYCLING_ACTIONS = 200,
};

struct priority_stage {
    struct stage stage;
    struct world *world;
    struct crawlers crawlers;
    uint64_t max_pause_us;
};

static struct world *world_of(struct stage *stage)
{
    return CONTAINER_OF(stage, struct priority_stage, stage)->world;
}

/* The stage */

static void *draw_door(struct stage *stage)
{
    return world_is_up(world_of(stage)) ? world_of(stage) : NULL;
}

static void pass_on(struct request *request)
{
    struct reply *reply = request->context;
    reply->take(reply, &request->command);
}

static void *send_command(void *world, struct command command, struct reply *reply)
{
    struct request *request = request_submit(world, "", command);
    request->answered = pass_on;
    request->context = reply;
    return request;
}

static void cancel(void *request)
{
    request_cancel(request);
}

static void turn(struct stage *stage, uint64_t limit_us)
{
    sim_runtime_turn(stage->clock, limit_us);
}

static struct owner owner(struct stage *stage, G_GNUC_UNUSED uint32_t partition)
{
    const struct world *world = world_of(stage);
    return (struct owner){world_is_up(world) ? world->broker : NULL, &world->disk};
}

static struct weather weather(struct stage *stage)
{
    const struct world *world = world_of(stage);
    const struct sim_disk *disk = &world->disk;
    return (struct weather){.has_trouble = disk->capacity_bytes != NEVER || disk->flaky.calls != 0,
                            .may_have_strays = disk->grave_failures > world->grave_at_start};
}

void priority_stage_create(struct world *world)
{
    struct priority_stage *own = world->priority = g_new0(struct priority_stage, 1);
    own->world = world;
    own->stage = (struct stage){
        .sim = &world->sim,
        .clock = &world->runtime,
        .segment_bytes = world->options.store.segment_bytes,
        .wake_ms = SECOND_MS,
        .draw_door = draw_door,
        .send = send_command,
        .cancel = cancel,
        .turn = turn,
        .owner = owner,
        .weather = weather,
    };
    own->max_pause_us = sim_magnitude(&world->sim, 4000, 100000);
    world->options.priority_audit = sim_chance(&world->sim, 25);
    crawlers_init(&own->crawlers, &own->stage);
}

void priority_stage_free(struct world *world)
{
    crawlers_free(&world->priority->crawlers);
    g_clear_pointer(&world->priority, g_free);
}

/* Running */

static bool is_in(struct priority_stage *own, enum phase phase)
{
    FOR_EACH_CRAWLER (crawler, &own->crawlers) {
        if (phase_is_under_way(owner(&own->stage, 0), crawler->partition, phase))
            return true;
    }
    return false;
}

/* True if it has stopped in that phase, which may be PHASE_END for none. */
static bool run_until(struct world *world, uint32_t action_count, enum phase phase)
{
    struct priority_stage *own = world->priority;
    struct sim *sim = &world->sim;
    for (; action_count > 0 && world_is_up(world); action_count--) {
        crawlers_step(&own->crawlers);
        uint64_t most_us = sim_chance(sim, 3) ? G_USEC_PER_SEC : own->max_pause_us;
        uint64_t end_us = sim->now_us + sim_magnitude(sim, 100, most_us);
        while (sim->now_us < end_us && world_is_up(world)) {
            sim_runtime_turn(&world->runtime, end_us);
            if (phase != PHASE_END && is_in(own, phase) && sim_chance(sim, 40))
                return true;
        }
    }
    return false;
}

void priority_stage_run(struct world *world, uint32_t action_count)
{
    run_until(world, action_count, PHASE_END);
}

static bool ambush(struct world *world, uint32_t action_count, enum phase phase)
{
    bool has_come = run_until(world, action_count, phase);
    if (has_come)
        phase_count_crash(&world->sim, phase);
    return has_come;
}

bool priority_stage_ambush_load(struct world *world)
{
    return ambush(world, 10, PHASE_LOADING);
}

bool priority_stage_ambush(struct world *world)
{
    bool restates_slowly = world->priority->crawlers.ballast.size > 0;
    return ambush(world, AMBUSH_ACTIONS,
                  restates_slowly ? PHASE_RESTATING
                                  : sim_between(&world->sim, PHASE_TRIMMING, PHASE_COMPACTING));
}

/* Audits */

static void inspect(struct world *world)
{
    sim_disk_heal(&world->disk);
    world->consensus.refusal_percent = 0;
    inspection_run(&world->priority->crawlers);
}

static void cycle(struct world *world)
{
    priority_stage_run(world, CYCLING_ACTIONS);
    inspect(world);
}

static void dismantle(struct world *world)
{
    inspection_dismantle(&world->priority->crawlers);
}

const struct audits priority_stage_audits = {inspect, cycle, dismantle};
