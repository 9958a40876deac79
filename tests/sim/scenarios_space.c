/* Retention, caps, compaction and a disk that fills. */
#include "scenario.h"

#define CAP_BYTES (64 * KIB)

/* Returns how many messages were confirmed first. */
static uint64_t produce_until_refused(struct world *world, const char *topic, enum error_code code)
{
    for (uint64_t count = 0; count < 100000; count += 10) {
        const struct error *error = try_produce(world, topic, 10);
        if (error->code != ERROR_NONE) {
            EXPECT_ERROR(error, code, "");
            return count;
        }
        world_run_ms(world, 100);
    }
    sim_fail(__FILE__, __LINE__, "%s refuses nothing", topic);
}

static void expect_produces_to_resume(struct world *world, const char *topic)
{
    world_run_ms(world, 10 * SECOND_MS);
    produce(world, topic, 10);
}

SCENARIO(retention_overtakes_a_consumer_in_one_counted_jump)
{
    start_with_topic(world, "parcels", SETTINGS([TOPIC_RETENTION_MS] = 10 * SECOND_MS));
    produce(world, "parcels", 100);
    struct receipt overtaken = consume_one(world, "parcels");
    world_run_ms(world, 20 * SECOND_MS);
    produce(world, "parcels", 1);

    EXPECT_EQUAL(report(world, "parcels")->totals.dropped, 100);
    EXPECT_EQUAL(consume_one(world, "parcels").offset, 100);
    EXPECT(!settle(world, "parcels", overtaken, SETTLE_ACK));
}

SCENARIO(an_idle_topic_expires_on_time_even_after_a_restart)
{
    start_with_topic(world, "parcels", SETTINGS([TOPIC_RETENTION_MS] = MINUTE_MS));
    produce(world, "parcels", 1);
    power_cycle(world);
    world_run_ms(world, MINUTE_MS - SECOND_MS);
    EXPECT_EQUAL(audit_count_segments(world), 1);

    world_run_ms(world, 10 * SECOND_MS);
    EXPECT(damage_locate(world, SEGMENT_FILES, message_number(world, 0)).path == NULL);
    EXPECT_EQUAL(describe(world, "parcels")->partitions[0].oldest_offset, 1);
}

SCENARIO(a_slow_topic_expires_though_it_never_fills_a_segment)
{
    world->options.store.segment_bytes = MIB;
    start_with_topic(world, "parcels", SETTINGS([TOPIC_RETENTION_MS] = 10 * SECOND_MS));
    for (int second = 0; second < 60; second++) {
        produce(world, "parcels", 1);
        world_run_ms(world, SECOND_MS);
    }
    EXPECT(report(world, "parcels")->counts.ready <= 20);
}

SCENARIO(an_acked_topic_keeps_a_message_however_old)
{
    start_with_topic(
        world, "parcels",
        SETTINGS([TOPIC_RETENTION_POLICY] = RETENTION_ACKED, [TOPIC_RETENTION_MS] = SECOND_MS));
    produce(world, "parcels", 100);
    world_run_ms(world, 10 * MINUTE_MS);
    EXPECT(g_strcmp0(describe(world, "parcels")->holder, DEFAULT_CONSUMER_NAME) == 0);

    EXPECT_EQUAL(ack_all(world, "parcels"), 100);
    WORLD_AWAIT(world, audit_count_segments(world) == 0);
}

SCENARIO(the_compactor_frees_the_disk_around_stragglers)
{
    start_with_topic(
        world, "parcels",
        SETTINGS([TOPIC_RETENTION_POLICY] = RETENTION_ACKED, [TOPIC_VISIBILITY_TIMEOUT_MS] =
                                                                 5 * MINUTE_MS));
    produce(world, "parcels", 3000);
    uint64_t full_bytes = describe(world, "parcels")->partitions[0].size_bytes;
    for (int i = 0; i < 100; i++) {
        consume_one(world, "parcels");
        request_expect(request_settle_all(consume(world, "parcels", 29), SETTLE_ACK));
    }

    world_run_ms(world, 2 * MINUTE_MS);
    EXPECT(world_store(world).compactions_total > 0);
    EXPECT(world_store(world).segment_bytes < full_bytes / 8);
    power_cycle(world);
    world_run_ms(world, 4 * MINUTE_MS);
    EXPECT_EQUAL(ack_all(world, "parcels"), 100);
}

SCENARIO(at_its_cap_a_topic_kept_by_age_drops_the_oldest)
{
    start_with_topic(world, "parcels", SETTINGS([TOPIC_RETENTION_BYTES] = CAP_BYTES));
    produce(world, "parcels", 2000);
    world_run_ms(world, 5 * SECOND_MS);

    const struct describe *topic = describe(world, "parcels");
    EXPECT(topic->partitions[0].size_bytes <= CAP_BYTES);
    EXPECT(topic->partitions[0].size_bytes >= CAP_BYTES / 2);
    EXPECT_EQUAL(topic->partitions[0].oldest_offset, model_sole_report(topic)->totals.dropped);
    EXPECT_EQUAL(ack_all(world, "parcels"), 2000 - model_sole_report(topic)->totals.dropped);
}

SCENARIO(at_its_cap_an_acked_topic_refuses_produces_until_it_is_drained)
{
    start_with_topic(
        world, "parcels",
        SETTINGS([TOPIC_RETENTION_POLICY] = RETENTION_ACKED, [TOPIC_RETENTION_BYTES] = CAP_BYTES));
    uint64_t confirmed = produce_until_refused(world, "parcels", ERROR_TOPIC_FULL);
    EXPECT(confirmed * PAYLOAD_BYTES <= CAP_BYTES && confirmed * PAYLOAD_BYTES >= CAP_BYTES / 2);

    EXPECT_EQUAL(ack_all(world, "parcels"), confirmed);
    expect_produces_to_resume(world, "parcels");
}

SCENARIO(below_the_floor_only_produces_stop_and_they_resume_by_themselves)
{
    world->options.store.min_free_bytes = 256 * KIB;
    start_with_topic(world, "parcels", PLAIN);
    create_topic(world, "letters", PLAIN);
    sim_disk_leave_free(&world->disk, 512 * KIB);
    uint64_t confirmed = produce_until_refused(world, "parcels", ERROR_DISK_FULL);
    EXPECT(world_store(world).refusing_produces);
    EXPECT_EQUAL(world_store(world).write_failures_total, 0);

    EXPECT_EQUAL(ack_all(world, "parcels"), confirmed);
    delete_topic(world, "parcels");
    expect_produces_to_resume(world, "letters");
}

SCENARIO(a_disk_that_fills_mid_write_refuses_produces_and_recovers_without_a_restart)
{
    start_with_topic(world, "parcels", PLAIN);
    sim_disk_leave_free(&world->disk, sim_between(&world->sim, 0, 20 * KIB));
    uint64_t confirmed = produce_until_refused(world, "parcels", ERROR_DISK_FULL);
    EXPECT_EQUAL(ack_all(world, "parcels"), confirmed);

    sim_disk_heal(&world->disk);
    expect_produces_to_resume(world, "parcels");
}

/* Leaves not a byte free, with messages in the journal that no segment has room for. */
static uint64_t fill_the_disk(struct world *world, const char *topic)
{
    produce(world, topic, 2000);
    await_checkpoint(world);
    sim_disk_leave_free(&world->disk, 0);
    return 2000 + produce_until_refused(world, topic, ERROR_DISK_FULL);
}

SCENARIO(a_completely_full_disk_can_be_drained_and_recovers_by_itself)
{
    start_with_topic(world, "parcels", UNTIL_ACKED);
    uint64_t confirmed = fill_the_disk(world, "parcels");
    EXPECT_EQUAL(ack_all(world, "parcels"), confirmed);
    expect_produces_to_resume(world, "parcels");
}

/* Each ack takes a page of the journal, and no checkpoint can free one until a segment has gone. */
SCENARIO(acks_that_fill_the_journal_of_a_full_disk_resume_by_themselves)
{
    start_with_topic(world, "parcels", UNTIL_ACKED);
    uint64_t left = fill_the_disk(world, "parcels");
    for (int refusals = 0; left > 0;) {
        struct request *step =
            request_await(request_consume(world, "parcels", (struct consume){.max = 1}));
        if (request_delivery_count(step) > 0)
            step = request_await(request_settle_all(step, SETTLE_ACK));
        if (step->command.kind == COMMAND_SETTLE && step->command.error.code == ERROR_NONE) {
            left--;
            continue;
        }
        EXPECT(refusals++ < 60);
        world_run_ms(world, SECOND_MS);
    }
    expect_produces_to_resume(world, "parcels");
}

SCENARIO(a_completely_full_disk_can_be_deleted_from_and_recovers_by_itself)
{
    start_with_topic(world, "parcels", PLAIN);
    create_topic(world, "letters", PLAIN);
    fill_the_disk(world, "parcels");
    delete_topic(world, "parcels");
    expect_produces_to_resume(world, "letters");
}

SCENARIO(a_broker_starts_on_a_completely_full_disk)
{
    start_with_topic(world, "parcels", UNTIL_ACKED);
    uint64_t confirmed = fill_the_disk(world, "parcels");
    world_kill(world);
    sim_disk_leave_free(&world->disk, 0);

    world_start(world);
    EXPECT_EQUAL(ack_all(world, "parcels"), confirmed);
    expect_produces_to_resume(world, "parcels");
}

SCENARIO(a_compaction_under_way_spares_what_is_taken_after_a_seek)
{
    world_keep_ledger(world);
    start_with_topic(
        world, "parcels",
        SETTINGS([TOPIC_RETENTION_POLICY] = RETENTION_ACKED, [TOPIC_VISIBILITY_TIMEOUT_MS] =
                                                                 HOUR_MS));
    produce(world, "parcels", 30);
    await_checkpoint(world);
    consume_one(world, "parcels");
    struct request *rest = consume(world, "parcels", 29);
    world->runtime.pool_delay_us = MINUTE_MS * 1000;
    request_expect(request_settle_all(rest, SETTLE_ACK));
    world_run_ms(world, 10 * SECOND_MS);
    world->runtime.pool_delay_us = 0;

    request_expect(request_administer(
        world, "parcels",
        (struct catalog_change){
            .action = CATALOG_SEEK_CONSUMER,
            .consumer = {.name = SLICE(DEFAULT_CONSUMER_NAME), .given = CONSUMER_FIELD_START}}));
    struct request *taken = consume(world, "parcels", 30);
    EXPECT_EQUAL(request_delivery_count(taken), 30);
    world_run_ms(world, 5 * MINUTE_MS);
    request_expect(request_settle_all(taken, SETTLE_NACK));
    EXPECT_EQUAL(ack_all(world, "parcels"), 30);
}
