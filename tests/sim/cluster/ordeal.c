#include "ordeal.h"

#include "ending.h"
#include "inside.h"
#include "priority_stage.h"
#include "traffic.h"

#include "sim/sim_draws.h"

#define MAX_PAUSE_MS (4 * SECOND_MS)
#define AMBUSH_PATIENCE_MS (3 * SECOND_MS)

enum {
    MAX_ROUNDS = 24,
    TROUBLES = 17,
};

struct ordeal {
    struct fleet *fleet;
    struct sim *sim;
    struct traffic traffic;
    struct priority_stage *priority; /* if not NULL, it has the traffic's place */

    /* Each seed leaves some troubles out, so that they cannot hide what the others would show. */
    uint32_t weights[TROUBLES];
    uint32_t total_weight;
    bool has_disasters;
    bool is_calm; /* it has only joins, drains and moves, which clients must not notice */
};

typedef void trouble(struct ordeal *ordeal, struct host *host);

static bool is_present(const struct host *host)
{
    return !host->is_gone;
}

/* There are always two. */
static struct host *draw_other(struct ordeal *ordeal, const struct host *host)
{
    for (;;) {
        struct host *other = fleet_draw_host(ordeal->fleet, is_present);
        if (other != host)
            return other;
    }
}

static void ask_for_member_change(struct ordeal *ordeal, enum catalog_action action,
                                  const struct host *host)
{
    struct host *via = fleet_draw_host(ordeal->fleet, host_is_ready);
    struct catalog_change change = {.action = action, .member.id = host->id};
    if (via != NULL)
        traffic_forget(client_administer(via, "", change));
}

/* Processes and disks */

static void kill_one(G_GNUC_UNUSED struct ordeal *ordeal, struct host *host)
{
    host_kill(host);
}

static void unplug_one(G_GNUC_UNUSED struct ordeal *ordeal, struct host *host)
{
    host_lose_power(host);
}

static void unplug_all(struct ordeal *ordeal, G_GNUC_UNUSED struct host *host)
{
    sim_count(ordeal->sim, TALLY_BLACKOUT);
    FOR_EACH_HOST (each, ordeal->fleet) {
        if (!each->is_gone)
            host_lose_power(each);
    }
}

static void stop_one(G_GNUC_UNUSED struct ordeal *ordeal, struct host *host)
{
    host_stop(host);
}

static void hang_one(G_GNUC_UNUSED struct ordeal *ordeal, struct host *host)
{
    host_hang(host);
}

static void set_trap(struct ordeal *ordeal, struct host *host)
{
    host->disk.trap =
        sim_draw_trap(ordeal->sim, sim_chance(ordeal->sim, 75) ? TRAP_CRASH : TRAP_FAIL);
}

static void fill_disk(struct ordeal *ordeal, struct host *host)
{
    sim_trace(ordeal->sim, "the disk of %s fills up", host->name);
    sim_count(ordeal->sim, TALLY_NODE_FULL);
    sim_disk_leave_free(&host->disk, sim_magnitude(ordeal->sim, 1, 64 * KIB) - 1);
}

static void slow_disk(struct ordeal *ordeal, struct host *host)
{
    host_slow_down(host, sim_magnitude(ordeal->sim, 5, 300));
}

static void restore_one(struct ordeal *ordeal, struct host *host)
{
    if (ordeal->has_disasters && host->backup != NULL)
        host_restore(host);
}

/* Only while the others are a majority, or nothing could ever be agreed again. */
static void lose_one(struct ordeal *ordeal, struct host *host)
{
    struct fleet *fleet = ordeal->fleet;
    uint32_t staying = 0;
    FOR_EACH_MEMBER (member, fleet->agreement.catalog) {
        if (fleet_find_host(fleet, member->id)->is_gone)
            return;
        staying += member->id != host->id && !member->is_draining;
    }
    if (ordeal->has_disasters && staying >= 2)
        host_lose_disk(host);
}

/* Links and the log */

static void upset_link(struct ordeal *ordeal, struct host *host)
{
    struct host *other = draw_other(ordeal, host);
    if (sim_chance(ordeal->sim, 50))
        network_break(host, other);
    else
        network_stall(host, other, sim_magnitude(ordeal->sim, 10, PEERS_SILENCE_MS - 1));
}

static void cut_pair(struct ordeal *ordeal, struct host *host)
{
    network_cut(host, draw_other(ordeal, host));
}

static void split(struct ordeal *ordeal, struct host *host)
{
    uint32_t group = 1U << host->index;
    if (sim_chance(ordeal->sim, 40))
        group |= 1U << draw_other(ordeal, host)->index;
    network_split(ordeal->fleet, group);
}

static void upset_log(struct ordeal *ordeal, struct host *host)
{
    if (sim_chance(ordeal->sim, 30))
        agreement_depose_leader(ordeal->fleet);
    else if (sim_chance(ordeal->sim, 50))
        ordeal->fleet->agreement.trouble_percent = 60;
    else
        host->follower.is_lagging = true;
}

/* Members and moves */

static void pause_clients(struct ordeal *ordeal, bool is_paused)
{
    if (ordeal->priority != NULL)
        priority_stage_pause(ordeal->priority, is_paused);
    else if (is_paused)
        traffic_stop(&ordeal->traffic);
    else
        traffic_start(&ordeal->traffic);
}

static void join(struct ordeal *ordeal, G_GNUC_UNUSED struct host *host)
{
    struct fleet *fleet = ordeal->fleet;
    if (fleet->host_count == FLEET_MAX_HOSTS || fleet->agreement.leader == NULL)
        return;
    sim_count(ordeal->sim, TALLY_JOINED);
    fleet_add_host(fleet);
    if (!ordeal->is_calm)
        return;
    /* It is ready a moment before it has heard from the others. */
    pause_clients(ordeal, true);
    FLEET_AWAIT(fleet, cluster_is_in_step(fleet));
    pause_clients(ordeal, false);
}

static void drain(struct ordeal *ordeal, struct host *host)
{
    const struct catalog_member *member =
        catalog_find_member_id(ordeal->fleet->agreement.catalog, host->id);
    if (member != NULL)
        ask_for_member_change(
            ordeal, member->is_draining ? CATALOG_UNDRAIN_MEMBER : CATALOG_DRAIN_MEMBER, host);
}

/* False if the move is over first, or does not get there. */
static bool await_stage(struct fleet *fleet, struct partition_id partition, enum move_stage stage)
{
    uint64_t limit_us = fleet->sim.now_us + AMBUSH_PATIENCE_MS * 1000;
    for (bool has_begun = false; fleet->sim.now_us < limit_us; fleet_turn(fleet, limit_us)) {
        enum move_stage present = inside_move_stage(fleet, partition);
        if (present >= stage)
            return true;
        if (has_begun && present == STAGE_AT_REST)
            return false;
        has_begun = present != STAGE_AT_REST;
    }
    return false;
}

static void strike_move(struct ordeal *ordeal, const struct tracked_topic *topic, uint32_t index)
{
    static trouble *const blows[] = {kill_one, unplug_one, unplug_one,  unplug_all,
                                     stop_one, hang_one,   set_trap,    fill_disk,
                                     split,    upset_log,  restore_one, lose_one};
    struct fleet *fleet = ordeal->fleet;
    const struct placement *placement =
        catalog_find_placement(fleet->agreement.catalog, (struct partition_id){topic->id, index});
    struct host *ends[] = {fleet_find_host(fleet, placement_source(placement)),
                           fleet_find_host(fleet, placement_destination(placement))};
    struct host *end = ends[sim_below(ordeal->sim, 2)];
    struct host *via = fleet_draw_host(fleet, host_is_ready);
    if (via != NULL && (ordeal->is_calm || sim_chance(ordeal->sim, 25)))
        traffic_forget(begin_abort(via, topic, index));
    if (ordeal->is_calm || ends[0]->is_gone || ends[1]->is_gone)
        return;
    if (sim_chance(ordeal->sim, 10))
        network_cut(ends[0], ends[1]);
    else if (sim_chance(ordeal->sim, 90))
        blows[sim_below(ordeal->sim, G_N_ELEMENTS(blows))](ordeal, end);
}

/* So that the other end has to ask again, perhaps of a new owner. */
static void lose_answers(struct ordeal *ordeal, struct host *host)
{
    struct host *other = draw_other(ordeal, host);
    uint64_t duration_ms = sim_between(ordeal->sim, 100, SECOND_MS);
    network_stall(host, other, duration_ms + 1);
    fleet_run_ms(ordeal->fleet, duration_ms);
    network_sever(host, other);
    network_cut(host, other);
}

static const struct tracked_topic *draw_partition(struct ordeal *ordeal, uint32_t *index)
{
    if (ordeal->priority != NULL) {
        *index = priority_stage_draw_partition(ordeal->priority);
        return priority_stage_topic();
    }
    const struct tracked_topic *topic = traffic_draw_topic(&ordeal->traffic);
    if (sim_chance(ordeal->sim, 50))
        topic = sim_chance(ordeal->sim, 50) ? ordeal->traffic.orders : ordeal->traffic.accounts;
    *index = sim_below(ordeal->sim, tracked_partitions(topic));
    return topic;
}

static void start_move(struct ordeal *ordeal, struct host *host)
{
    static const enum tally_event events[] = {
        [STAGE_COPYING] = TALLY_STRUCK_COPYING,
        [STAGE_SEALED] = TALLY_STRUCK_SEALED,
        [STAGE_ARRIVED] = TALLY_STRUCK_ARRIVED,
        [STAGE_SWITCHED] = TALLY_STRUCK_SWITCHED,
    };
    struct fleet *fleet = ordeal->fleet;
    uint32_t index = 0;
    const struct tracked_topic *topic = draw_partition(ordeal, &index);
    struct partition_id partition = {topic->id, index};
    struct host *owner = owner_of(fleet, topic, partition.index);
    if (!ordeal->is_calm && sim_chance(ordeal->sim, 30))
        lose_answers(ordeal, owner);
    struct host *via = fleet_draw_host(fleet, host_is_ready);
    if (via == NULL)
        return;
    bool is_owner = owner == host;
    traffic_forget(
        begin_move(via, topic, partition.index, is_owner ? draw_other(ordeal, host) : host));

    enum move_stage stage = sim_between(ordeal->sim, STAGE_COPYING, STAGE_SWITCHED);
    if (sim_chance(ordeal->sim, 30) || !await_stage(fleet, partition, stage))
        return;
    if (sim_chance(ordeal->sim, 50))
        fleet_run_us(fleet, sim_magnitude(ordeal->sim, 10, 20000));
    if (inside_move_stage(fleet, partition) == STAGE_AT_REST)
        return;
    sim_count(ordeal->sim, events[stage]);
    strike_move(ordeal, topic, partition.index);
}

/* Rounds */

static const struct {
    trouble *strike;
    uint32_t weight;
    bool is_calm;
} troubles[TROUBLES] = {
    {start_move, 50, true},  {join, 5, true},        {drain, 6, true},        {kill_one, 6, false},
    {unplug_one, 8, false},  {unplug_all, 2, false}, {stop_one, 5, false},    {hang_one, 5, false},
    {set_trap, 8, false},    {fill_disk, 4, false},  {restore_one, 6, false}, {lose_one, 3, false},
    {upset_link, 12, false}, {cut_pair, 6, false},   {split, 6, false},       {upset_log, 8, false},
    {slow_disk, 12, false},
};

/* Most of what is wrong is put right, and the rest lasts into the next round. */
static void mend_some(struct ordeal *ordeal)
{
    struct fleet *fleet = ordeal->fleet;
    struct sim *sim = ordeal->sim;
    if (sim_chance(sim, 70))
        network_heal(fleet);
    if (sim_chance(sim, 30))
        fleet->agreement.trouble_percent = 0;
    FOR_EACH_HOST (host, fleet) {
        if (host->is_gone && catalog_find_member_id(fleet->agreement.catalog, host->id) != NULL)
            ask_for_member_change(ordeal, CATALOG_ABANDON_MEMBER, host);
        if (host->is_gone || sim_chance(sim, 25))
            continue;
        host_wake(host);
        if (sim_chance(sim, 40))
            host_slow_down(host, 0);
        host->follower.is_lagging = false;
        if (sim_chance(sim, 70))
            host->disk.capacity_bytes = NEVER;
        if (host_is_down(host))
            host_start(host);
        if (ordeal->has_disasters && sim_chance(sim, host->backup == NULL ? 50 : 15))
            host_back_up(host);
    }
}

static void play_round(struct ordeal *ordeal)
{
    struct sim *sim = ordeal->sim;
    for (uint32_t count = sim_magnitude(sim, 1, 3); count > 0; count--) {
        struct host *host = fleet_draw_host(ordeal->fleet, is_present);
        troubles[sim_weighted(sim, ordeal->weights, ordeal->total_weight)].strike(ordeal, host);
        fleet_run_ms(ordeal->fleet, sim_magnitude(sim, 1, MAX_PAUSE_MS));
    }
    mend_some(ordeal);
    if (ordeal->priority != NULL && !ordeal->is_calm && sim_chance(sim, 30))
        priority_stage_ambush(ordeal->priority);
    fleet_run_ms(ordeal->fleet, sim_magnitude(sim, 100, MAX_PAUSE_MS));
}

static void draw_troubles(struct ordeal *ordeal)
{
    struct sim *sim = ordeal->sim;
    ordeal->is_calm = sim_chance(sim, 10);
    ordeal->has_disasters = !ordeal->is_calm && sim_chance(sim, 35);
    for (size_t i = 0; i < TROUBLES; i++) {
        bool is_left_out = ordeal->is_calm ? !troubles[i].is_calm : i > 0 && sim_chance(sim, 25);
        ordeal->weights[i] = is_left_out ? 0 : troubles[i].weight;
        ordeal->total_weight += ordeal->weights[i];
    }
}

void ordeal_run(struct fleet *fleet, bool has_priority)
{
    struct ordeal ordeal = {.fleet = fleet, .sim = &fleet->sim};
    draw_troubles(&ordeal);
    form_cluster(fleet, sim_chance(ordeal.sim, 15) ? 2 : sim_between(ordeal.sim, 3, 5));
    if (has_priority)
        ordeal.priority = priority_stage_create(fleet);
    else
        traffic_init(&ordeal.traffic, fleet);
    ordeal.has_disasters &= !has_priority;
    fleet->tracker.expects_calm = ordeal.is_calm;

    pause_clients(&ordeal, false);
    fleet_run_ms(fleet, sim_magnitude(ordeal.sim, 100, MAX_PAUSE_MS));
    for (uint32_t rounds = sim_between(ordeal.sim, 3, MAX_ROUNDS); rounds > 0; rounds--)
        play_round(&ordeal);
    pause_clients(&ordeal, true);
    if (has_priority)
        priority_stage_finish(ordeal.priority);
    ending_run(fleet);
    if (!has_priority)
        traffic_free(&ordeal.traffic);
}
