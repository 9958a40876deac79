#include "ending.h"

#include "inside.h"

#define LAST_STRAGGLER_MS (12 * SECOND_MS) /* for calls to time out, and late entries to land */
#define WAKE_MS (3 * SECOND_MS)
#define DRAIN_PAUSE_MS UINT64_C(700)
#define TIDY_MS (30 * SECOND_MS)

/* Healing */

static void mend(struct fleet *fleet)
{
    network_heal(fleet);
    fleet->agreement.trouble_percent = 0;
    fleet->agreement.is_stalled = false;
    FOR_EACH_HOST (host, fleet) {
        sim_disk_heal(&host->disk);
        host->follower.is_lagging = false;
        host_wake(host);
        host_slow_down(host, 0);
    }
}

/* A host that has met a failed call may yet stop for it. */
static void start_all(struct fleet *fleet)
{
    FOR_EACH_HOST (host, fleet) {
        if (host->disk.grave_failures > host->grave_at_start)
            host_stop(host);
        FLEET_AWAIT(fleet, host->broker == NULL || !host->is_stopping);
    }
    FOR_EACH_HOST (host, fleet) {
        if (host_is_down(host))
            host_start(host);
    }
}

/* What an operator would see to: a lost disk, and a drain that too few members are left for. */
static void tend_members(struct fleet *fleet)
{
    const struct catalog *catalog = fleet->agreement.catalog;
    FOR_EACH_HOST (host, fleet) {
        const struct catalog_member *member = catalog_find_member_id(catalog, host->id);
        if (member == NULL)
            continue;
        bool is_stuck = member->is_draining &&
                        catalog_drain_obstacles(catalog, host->id, &(struct absences){0}) != 0;
        struct catalog_change change = {.action = host->is_gone ? CATALOG_ABANDON_MEMBER
                                                                : CATALOG_UNDRAIN_MEMBER,
                                        .member.id = host->id};
        if (host->is_gone || is_stuck)
            client_await(client_administer(await_any_host(fleet), "", change));
    }
}

static bool is_at_rest(const struct fleet *fleet)
{
    const struct catalog *catalog = fleet->agreement.catalog;
    FOR_EACH_MEMBER (member, catalog) {
        if (member->is_draining)
            return false;
    }
    return fleet->agreement.in_transit.length == 0 && cluster_is_in_step(fleet) &&
           !catalog_is_rebalancing(catalog) &&
           !catalog_next_move(catalog, &(struct partition_id){0});
}

static void await_rest(struct fleet *fleet)
{
    for (uint64_t waited_ms = 0; !is_at_rest(fleet); waited_ms += SECOND_MS) {
        CHECK(waited_ms < PATIENCE_MS,
              "a node, a move, a drain or a rebalance never comes to rest");
        tend_members(fleet);
        fleet_run_ms(fleet, SECOND_MS);
    }
}

void ending_heal(struct fleet *fleet)
{
    sim_trace(&fleet->sim, "the faults stop");
    mend(fleet);
    start_all(fleet);
    await_rest(fleet);
    fleet_run_ms(fleet, LAST_STRAGGLER_MS);
    await_rest(fleet);
}

/* Waking */

/* Whether a keyless message can be sent to where the poll is looking. */
static bool can_be_woken(const struct errand *errand)
{
    const struct tracked_topic *topic = errand->exchange.topic;
    return errand->command.kind == COMMAND_CONSUME && errand->command.consume.window == NULL &&
           !errand->is_cancelled && topic != NULL && topic->letters_from == NULL &&
           (topic->parent == NULL || errand->command.consume.partition == ANY_PARTITION);
}

/* NULL for none. */
static const struct errand *find_sleeper(struct fleet *fleet)
{
    FOR_EACH_HOST (host, fleet) {
        FOR_EACH_ERRAND (errand, host) {
            if (can_be_woken(errand))
                return errand;
        }
    }
    return NULL;
}

static uint32_t count_polls(struct fleet *fleet, const struct tracked_topic *topic)
{
    uint32_t count = 0;
    FOR_EACH_HOST (host, fleet) {
        FOR_EACH_ERRAND (errand, host)
            count += errand->command.kind == COMMAND_CONSUME && errand->exchange.topic == topic;
    }
    return count;
}

static uint64_t count_ready(struct fleet *fleet, const struct tracked_topic *topic,
                            struct slice consumer)
{
    struct command command = {.kind = COMMAND_DESCRIBE, .describe.consumer = consumer};
    const struct errand *errand =
        client_expect(client_send(await_any_host(fleet), topic->name, command));
    return g_array_index(errand->command.describe.consumers, struct consumer_report, 0)
        .counts.ready;
}

static void check_nothing_is_ready_for(struct fleet *fleet, const struct errand *sleeper)
{
    const struct tracked_topic *topic = sleeper->exchange.topic;
    struct consume consume = sleeper->command.consume;
    uint32_t count = count_polls(fleet, topic);
    if (consume.partition != ANY_PARTITION || count_ready(fleet, topic, consume.consumer) == 0)
        return;
    fleet_run_ms(fleet, SECOND_MS);
    CHECK(count_ready(fleet, topic, consume.consumer) == 0 || count_polls(fleet, topic) < count,
          "a poll sleeps beside a ready message of %s", topic->name);
}

/* Each message wakes one poll or another, until none of those that slept through the faults is
 * left.
 */
static void wake_sleepers(struct fleet *fleet)
{
    for (const struct errand *sleeper; (sleeper = find_sleeper(fleet)) != NULL;) {
        const struct tracked_topic *topic = sleeper->exchange.topic;
        const struct tracked_topic *entrance = topic->parent != NULL ? topic->parent : topic;
        uint64_t tick = sleeper->exchange.tick;
        CHECK(!topic->is_deleted, "poll #%" G_GUINT64_FORMAT " has outlived its topic", tick);
        sim_trace(&fleet->sim, "poll #%" G_GUINT64_FORMAT " should wake", tick);
        uint32_t count = count_polls(fleet, topic);
        struct parcel_plan plan = {.partition = sleeper->command.consume.partition};
        check_nothing_is_ready_for(fleet, sleeper);
        if (count_polls(fleet, topic) < count)
            continue;
        produce(await_any_host(fleet), entrance, plan, 1);
        uint64_t limit_ms = WAKE_MS + topic->link_delay_ms +
                            topic->settings.values[TOPIC_DELAY_MS] +
                            entrance->settings.values[TOPIC_DELAY_MS];
        FLEET_AWAIT_WITHIN(fleet, limit_ms, count_polls(fleet, topic) < count);
        sim_count(&fleet->sim, TALLY_SLEEPER_WOKEN);
    }
}

static void cancel_the_rest(struct fleet *fleet)
{
    FOR_EACH_HOST (host, fleet) {
        FOR_EACH_ERRAND (errand, host) {
            CHECK(errand->command.kind == COMMAND_CONSUME,
                  "command #%" G_GUINT64_FORMAT " never ends", errand->exchange.tick);
            client_cancel(errand);
        }
        FLEET_AWAIT(fleet, list_is_empty(&host->errands));
        client_close_stream(host);
    }
}

/* Draining */

static bool shows_nothing_left(const struct describe *report)
{
    CHECK(report->is_complete && !report->is_partial, "a healthy cluster's report is incomplete");
    uint64_t left = report->scheduled;
    for (guint i = 0; report->consumers != NULL && i < report->consumers->len; i++) {
        struct consumer_counts counts =
            g_array_index(report->consumers, struct consumer_report, i).counts;
        left += counts.ready + counts.leased + counts.delayed + counts.blocked;
    }
    for (guint i = 0; report->children != NULL && i < report->children->len; i++)
        left += g_array_index(report->children, struct child_report, i).lag_messages;
    return left == 0;
}

/* Whether there was nothing to do, and nothing is to come. */
static bool drain_topic(struct fleet *fleet, const struct tracked_topic *topic)
{
    uint64_t count = 0;
    if (topic->letters_from != NULL) {
        struct command redrive = {.kind = COMMAND_REDRIVE, .redrive.limit = UINT32_MAX};
        count += client_expect(client_send(await_any_host(fleet), topic->name, redrive))
                     ->command.redrive.moved;
    }
    for (uint32_t reader = topic->letters_from != NULL; reader < topic->reader_count; reader++)
        count += ack_all(await_any_host(fleet), topic, reader);
    return shows_nothing_left(describe(await_any_host(fleet), topic)) && count == 0;
}

static void drain(struct fleet *fleet)
{
    uint64_t limit_us = fleet->sim.now_us + PATIENCE_MS * 1000;
    for (uint32_t idle_rounds = 0; idle_rounds < 2; fleet_run_ms(fleet, DRAIN_PAUSE_MS)) {
        const char *busy = NULL;
        FOR_EACH_HOST (host, fleet) {
            if (!host->is_gone && inside_outbox_messages(host) > 0)
                busy = "an outbox";
        }
        FOR_EACH (const struct tracked_topic, topic, fleet->tracker.topics) {
            if (!topic->is_deleted && !drain_topic(fleet, topic))
                busy = topic->name;
        }
        CHECK(busy == NULL || fleet->sim.now_us < limit_us, "%s never drains", busy);
        idle_rounds = busy == NULL ? idle_rounds + 1 : 0;
        client_free_kept(fleet);
    }
}

/* Tidying */

static void check_leftovers(struct fleet *fleet)
{
    FOR_EACH_HOST (host, fleet) {
        const char *leftover = NULL;
        for (uint64_t waited_ms = 0;
             !host->is_gone && (leftover = inside_find_leftover(host)) != NULL;
             waited_ms += SECOND_MS) {
            CHECK(waited_ms < TIDY_MS, "%s is left with %s", host->name, leftover);
            fleet_run_ms(fleet, SECOND_MS);
        }
    }
}

/* From the last, so that a dead-letter topic goes after its user. */
static void delete_topics(struct fleet *fleet)
{
    for (guint i = fleet->tracker.topics->len; i-- > 0;) {
        const struct tracked_topic *topic = fleet->tracker.topics->pdata[i];
        if (!topic->is_deleted)
            administer(fleet, topic->name, (struct catalog_change){.action = CATALOG_DELETE_TOPIC});
    }
    FLEET_AWAIT(fleet, catalog_next_tombstone(fleet->agreement.catalog, 0) == 0);
    FOR_EACH_HOST (host, fleet) {
        if (host->is_gone)
            continue;
        struct broker_statistics left = broker_statistics(host->broker);
        CHECK(left.topics == 0 && left.partitions == 0 && left.remembered_ids == 0,
              "deleted topics still show in the statistics of %s", host->name);
    }
}

void ending_run(struct fleet *fleet)
{
    ending_heal(fleet);
    fleet->tracker.expects_calm = true;
    wake_sleepers(fleet);
    cancel_the_rest(fleet);
    drain(fleet);
    tracker_balance(&fleet->tracker);
    check_leftovers(fleet);
    delete_topics(fleet);
    check_leftovers(fleet);
}
