#include "priority_stage.h"

#include "ending.h"

#include "sim/priority/inspection.h"
#include "sim/priority/phases.h"
#include "sim/sim_priority.h"

#include "broker/routing/parts.h"

/* A cancelled pull stays out until its part times out, and word of that may meet a stalled link. */
#define LINGER_MS (PART_TIMEOUT_MS + PEERS_SILENCE_MS)
#define AMBUSH_MS (2 * SECOND_MS)

struct priority_stage {
    struct stage stage;
    struct fleet *fleet;
    struct crawlers crawlers;
    uint64_t max_pause_us;
    bool is_over;
    bool is_ticking;
    uint64_t owners[PRIORITY_PARTITIONS]; /* at the last tick */
};

static struct fleet *fleet_of(struct stage *stage)
{
    return CONTAINER_OF(stage, struct priority_stage, stage)->fleet;
}

const struct tracked_topic *priority_stage_topic(void)
{
    static char no_name[] = "";
    static const struct tracked_topic topic = {.id = PRIORITY_TOPIC_ID, .name = no_name};
    return &topic;
}

/* The stage */

static bool is_door(const struct host *host)
{
    return host_is_ready(host) && !host->is_gone;
}

static void *draw_door(struct stage *stage)
{
    return fleet_draw_host(fleet_of(stage), is_door);
}

static void pass_on(struct errand *errand)
{
    struct reply *reply = errand->context;
    reply->take(reply, &errand->command);
}

static void *send_command(void *host, struct command command, struct reply *reply)
{
    struct errand *errand = client_send(host, "", command);
    errand->answered = pass_on;
    errand->context = reply;
    return errand;
}

static void cancel(void *errand)
{
    client_cancel(errand);
}

static void turn(struct stage *stage, uint64_t limit_us)
{
    fleet_turn(fleet_of(stage), limit_us);
}

static struct owner owner(struct stage *stage, uint32_t partition)
{
    const struct host *host = owner_of(fleet_of(stage), priority_stage_topic(), partition);
    return (struct owner){host_is_running(host) ? host->broker : NULL, &host->disk};
}

static struct weather weather(struct stage *stage)
{
    struct fleet *fleet = fleet_of(stage);
    struct weather weather = {.is_calm = fleet->tracker.expects_calm};
    FOR_EACH_HOST (host, fleet) {
        weather.has_hung_node |= host->hung_since_us != 0;
        weather.has_trouble |= !host->is_gone && host->disk.capacity_bytes != NEVER;
    }
    weather.has_trouble |= weather.has_hung_node;
    return weather;
}

/* Running */

static void count_moves(struct priority_stage *own)
{
    FOR_EACH_CRAWLER (crawler, &own->crawlers) {
        uint64_t *known = &own->owners[crawler->partition];
        uint64_t present = owner_of(own->fleet, priority_stage_topic(), crawler->partition)->id;
        if (*known != 0 && *known != present) {
            sim_count(own->stage.sim, TALLY_RANKED_MOVED);
            if (crawlers_wait_on(&own->crawlers, crawler->partition))
                sim_count(own->stage.sim, TALLY_RANKED_MOVED_UNDER_PULL);
        }
        *known = present;
    }
}

static void tick(void *context)
{
    struct priority_stage *own = context;
    own->is_ticking = !own->is_over;
    if (own->is_over)
        return;
    count_moves(own);
    crawlers_step(&own->crawlers);
    sim_runtime_after(own->stage.clock, sim_magnitude(own->stage.sim, 500, own->max_pause_us), tick,
                      own);
}

void priority_stage_pause(struct priority_stage *own, bool is_paused)
{
    own->crawlers.is_resting = is_paused;
}

uint32_t priority_stage_draw_partition(struct priority_stage *own)
{
    FOR_EACH_CRAWLER (crawler, &own->crawlers) {
        if (crawlers_wait_on(&own->crawlers, crawler->partition))
            return crawler->partition;
    }
    return own->crawlers.all[sim_below(own->stage.sim, own->crawlers.count)].partition;
}

void priority_stage_ambush(struct priority_stage *own)
{
    struct fleet *fleet = own->fleet;
    uint32_t partition = own->crawlers.all->partition;
    enum phase phase = sim_below(&fleet->sim, PHASE_END);
    for (uint64_t limit_us = fleet->sim.now_us + AMBUSH_MS * 1000; fleet->sim.now_us < limit_us;
         fleet_turn(fleet, limit_us)) {
        if (phase_is_under_way(owner(&own->stage, partition), partition, phase)) {
            sim_count(&fleet->sim, TALLY_RANKED_AMBUSHED);
            host_lose_power(owner_of(fleet, priority_stage_topic(), partition));
            return;
        }
    }
}

/* Its life */

struct priority_stage *priority_stage_create(struct fleet *fleet)
{
    struct host *host = await_any_host(fleet);
    client_expect(client_send(host, "", ranked_add("first", 0, 1, 0)));
    client_expect(client_send(host, "", ranked_command(PRIORITY_DELETE, "first")));
    FLEET_AWAIT(fleet, cluster_is_in_step(fleet));

    struct priority_stage *own = g_new0(struct priority_stage, 1);
    own->fleet = fleet;
    own->stage = (struct stage){
        .sim = &fleet->sim,
        .clock = &fleet->outside,
        .skew_ms = fleet->tracker.skew_ms,
        .segment_bytes = fleet->options.store.segment_bytes,
        .linger_ms = LINGER_MS,
        .wake_ms = PEERS_SILENCE_MS + 2 * SECOND_MS,
        .draw_door = draw_door,
        .send = send_command,
        .cancel = cancel,
        .turn = turn,
        .owner = owner,
        .weather = weather,
    };
    own->max_pause_us = sim_magnitude(&fleet->sim, 50000, 200000);
    crawlers_init(&own->crawlers, &own->stage);
    tick(own);
    return own;
}

void priority_stage_finish(struct priority_stage *own)
{
    struct fleet *fleet = own->fleet;
    ending_heal(fleet);
    own->is_over = true;
    FLEET_AWAIT(fleet, !own->is_ticking);
    inspection_run(&own->crawlers);
    inspection_dismantle(&own->crawlers);
    crawlers_free(&own->crawlers);
    g_free(own);
}
