/* Children and delays, under the ledger: it sees to it that no copy is early or comes twice. */
#include "scenario.h"

#define PARENT "parcels"
#define CHILD "copies"

static void start_family(struct world *world, struct topic_settings parent,
                         struct topic_settings child)
{
    world_keep_ledger(world);
    start_with_topic(world, PARENT, parent);
    create_topic(world, CHILD, child);
}

static struct request *begin_attach(struct world *world, const char *child, uint64_t delay_ms)
{
    struct link_change link = {.other_name = slice_of_string(child), .delay_ms = delay_ms};
    return request_administer(
        world, PARENT, (struct catalog_change){.action = CATALOG_ATTACH_CHILD, .link = link});
}

static void attach(struct world *world, const char *child, uint64_t delay_ms)
{
    request_expect(begin_attach(world, child, delay_ms));
}

static void detach(struct world *world)
{
    request_expect(
        request_administer(world, PARENT,
                           (struct catalog_change){.action = CATALOG_DETACH_CHILD,
                                                   .link = {.other_name = SLICE(CHILD)}}));
}

/* How many messages have ever entered the topic, once the broker has had time to copy. */
static uint64_t count_arrivals(struct world *world, const char *topic)
{
    world_run_ms(world, AUDIT_CALM_MS);
    const struct describe *described = describe(world, topic);
    uint64_t count = 0;
    for (uint64_t i = 0; i < described->topic.settings.values[TOPIC_PARTITIONS]; i++)
        count += described->partitions[i].high_watermark;
    return count;
}

static uint64_t lag(struct world *world, guint child)
{
    const GArray *children = describe(world, PARENT)->children;
    EXPECT(children != NULL && child < children->len);
    return g_array_index(children, struct child_report, child).lag_messages;
}

SCENARIO(a_crash_at_any_call_of_a_copy_leaves_no_gap_and_no_repeat)
{
    start_family(world, SETTINGS([TOPIC_PARTITIONS] = 2), SETTINGS([TOPIC_PARTITIONS] = 3));
    attach(world, CHILD, 0);
    bool has_finished = false;
    for (uint32_t calls = 0; !has_finished; calls++) {
        world->disk.trap = (struct trap){{CALL_ANY & ~CALL_INSPECT, NULL}, calls, TRAP_CRASH};
        begin_produce(world, PARENT, 10);
        world_run_ms(world, 5 * SECOND_MS);
        has_finished = world_is_up(world);

        sim_disk_heal(&world->disk);
        power_cycle(world);
        EXPECT_EQUAL(count_arrivals(world, CHILD), count_arrivals(world, PARENT));
    }
}

SCENARIO(a_child_gets_what_comes_just_after_its_attach_and_nothing_from_before)
{
    start_family(world, PLAIN, PLAIN);
    produce(world, PARENT, 30);
    attach(world, CHILD, 0);
    produce(world, PARENT, 7);
    EXPECT_EQUAL(count_arrivals(world, CHILD), 7);
}

SCENARIO(a_partition_that_is_added_later_is_copied_from_its_start)
{
    start_family(world, PLAIN, PLAIN);
    produce(world, PARENT, 30);
    attach(world, CHILD, 0);
    request_expect(
        request_administer(world, PARENT,
                           (struct catalog_change){.action = CATALOG_ALTER_TOPIC,
                                                   .settings = {{[TOPIC_PARTITIONS] = 3}},
                                                   .altered = TOPIC_BIT(TOPIC_PARTITIONS)}));
    for (int i = 0; i < 30; i++)
        produce(world, PARENT, 1);
    power_cycle(world);

    EXPECT(describe(world, PARENT)->partitions[2].high_watermark > 0);
    EXPECT_EQUAL(count_arrivals(world, CHILD), 30);
}

SCENARIO(a_cursor_that_was_never_stored_starts_at_the_attach_point_not_at_the_tail)
{
    start_family(world, PLAIN, PLAIN);
    produce(world, PARENT, 30);

    /* The attach is held up on its way to the catalog, and commits once its proposer has died. */
    world->consensus.is_stalled = true;
    begin_attach(world, CHILD, 0);
    WORLD_AWAIT(world, world->consensus.proposals.length > 0);
    produce(world, PARENT, 7);
    world->disk.is_dead = true;
    world->consensus.is_stalled = false;
    WORLD_AWAIT(world, sim_consensus_is_idle(&world->consensus));
    world_lose_power(world, FATE_ANY);

    world_start(world);
    EXPECT_EQUAL(count_arrivals(world, CHILD), 7);
}

SCENARIO(a_second_attach_does_not_resume_the_old_cursor)
{
    start_family(world, PLAIN, PLAIN);
    attach(world, CHILD, MINUTE_MS);
    produce(world, PARENT, 30);
    EXPECT_EQUAL(lag(world, 0), 30);
    detach(world);
    produce(world, PARENT, 20);

    attach(world, CHILD, 0);
    produce(world, PARENT, 7);
    power_cycle(world);
    world_run_ms(world, 2 * MINUTE_MS);
    EXPECT_EQUAL(count_arrivals(world, CHILD), 7);
}

SCENARIO(delayed_copies_wait_through_restarts_and_past_the_retention_of_their_parent)
{
    start_family(world, SETTINGS([TOPIC_RETENTION_MS] = SECOND_MS), PLAIN);
    attach(world, CHILD, MINUTE_MS);
    produce(world, PARENT, 100);
    power_cycle(world);
    world_run_ms(world, 40 * SECOND_MS);
    produce(world, PARENT, 7);
    world_stop(world);
    world_start(world);
    EXPECT_EQUAL(count_arrivals(world, CHILD), 0);
    EXPECT_EQUAL(lag(world, 0), 107);

    world_run_ms(world, 20 * SECOND_MS);
    EXPECT_EQUAL(count_arrivals(world, CHILD), 100);
    power_cycle(world);
    world_run_ms(world, 40 * SECOND_MS);
    EXPECT_EQUAL(count_arrivals(world, CHILD), 107);
}

SCENARIO(a_full_child_delays_no_other_and_neither_gets_a_repeat)
{
    start_family(
        world, UNTIL_ACKED,
        SETTINGS([TOPIC_RETENTION_POLICY] = RETENTION_ACKED, [TOPIC_RETENTION_BYTES] = 16 * KIB));
    create_topic(world, "spares", PLAIN);
    attach(world, CHILD, 0);
    attach(world, "spares", 0);
    produce(world, PARENT, 400);
    EXPECT_EQUAL(ack_all(world, PARENT), 400);
    EXPECT_EQUAL(count_arrivals(world, "spares"), 400);
    EXPECT(lag(world, 0) > 0);
    power_cycle(world);

    uint64_t taken = 0;
    for (int round = 0; round < 100 && taken < 400; round++) {
        taken += ack_all(world, CHILD);
        world_run_ms(world, AUDIT_CALM_MS);
    }
    EXPECT_EQUAL(taken, 400);
    EXPECT_EQUAL(count_arrivals(world, CHILD), 400);
    EXPECT_EQUAL(count_arrivals(world, "spares"), 400);
}

SCENARIO(a_clock_that_steps_back_makes_nothing_early_and_no_commit_time_fall)
{
    start_family(world, PLAIN, PLAIN);
    attach(world, CHILD, 20 * SECOND_MS);
    produce(world, PARENT, 5);
    request_expect(begin_delayed_produce(world, PARENT, 7, 20 * SECOND_MS));
    world_run_ms(world, 10 * SECOND_MS);

    sim_runtime_step_wall(&world->runtime, -(int64_t)MINUTE_MS);
    struct request *racers[] = {begin_produce(world, PARENT, 2), begin_produce(world, PARENT, 1)};
    request_expect(racers[0]);
    request_expect(racers[1]);
    world_run_ms(world, 30 * SECOND_MS);
    power_cycle(world);
    world_run_ms(world, 25 * SECOND_MS);
    EXPECT_EQUAL(count_arrivals(world, PARENT), 8);
    EXPECT_EQUAL(count_arrivals(world, CHILD), 0);

    world_run_ms(world, 10 * SECOND_MS);
    EXPECT_EQUAL(count_arrivals(world, PARENT), 15);
    EXPECT_EQUAL(count_arrivals(world, CHILD), 8);
}

SCENARIO(a_far_off_message_pins_little_of_a_schedule_and_outlives_its_compaction)
{
    world_keep_ledger(world);
    start_with_topic(world, PARENT, UNTIL_ACKED);
    for (int i = 0; i < 50; i++) {
        request_expect(begin_delayed_produce(world, PARENT, 1, 5 * MINUTE_MS));
        request_expect(begin_delayed_produce(world, PARENT, 30, 10 * SECOND_MS));
    }
    uint64_t full_bytes = world_store(world).segment_bytes;
    world_run_ms(world, 20 * SECOND_MS);
    EXPECT_EQUAL(ack_all(world, PARENT), 1500);

    world_run_ms(world, 2 * MINUTE_MS);
    EXPECT(world_store(world).compactions_total > 0);
    EXPECT(world_store(world).segment_bytes < full_bytes / 4);
    power_cycle(world);
    world_run_ms(world, 3 * MINUTE_MS);
    EXPECT_EQUAL(ack_all(world, PARENT), 50);
}
