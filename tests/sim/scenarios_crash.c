/* Power losses, deaths and failed syncs. */
#include "scenario.h"

static bool is_armed(const struct world *world)
{
    return world->disk.trap.filter.calls != 0;
}

static void arm(struct world *world, unsigned calls, const char *prefix, enum trap_effect effect)
{
    world->disk.trap = (struct trap){.filter = {calls, prefix}, .effect = effect};
}

static void arm_crash_after(struct world *world, uint32_t calls)
{
    world->disk.trap = (struct trap){{CALL_ANY, NULL}, calls, TRAP_CRASH};
}

SCENARIO(confirmed_messages_survive_a_power_loss)
{
    start_with_topic(world, "parcels", SETTINGS([TOPIC_PARTITIONS] = 3));
    produce(world, "parcels", 100);
    world_lose_power(world, FATE_DROPPED);

    world_start(world);
    produce(world, "parcels", 100);
    await_checkpoint(world);
    world_lose_power(world, FATE_DROPPED);

    world_start(world);
    EXPECT_EQUAL(ack_all(world, "parcels"), 200);
}

SCENARIO(a_power_loss_at_any_call_of_the_first_start_is_survived)
{
    world->options.store.journal_file_bytes = 64 * KIB;
    world->options.store.checkpoint_bytes = 64 * KIB;
    for (uint32_t calls = 0; !is_armed(world); calls++) {
        world_kill(world);
        sim_names_free(&world->disk.names);
        sim_names_init(&world->disk.names);

        arm_crash_after(world, calls);
        struct error error = {0};
        world_open(world, &error);
        if (!is_armed(world))
            power_cycle(world);
    }
    sim_disk_heal(&world->disk);
}

SCENARIO(a_power_loss_at_any_call_of_recovery_loses_nothing)
{
    start_with_topic(world, "parcels", PLAIN);
    bool has_recovered = false;
    for (uint32_t calls = 0; !has_recovered; calls++) {
        produce(world, "parcels", 5);
        world_lose_power(world, FATE_ANY);

        arm_crash_after(world, calls);
        struct error error = {0};
        world_open(world, &error);
        has_recovered = is_armed(world);
        sim_disk_heal(&world->disk);
        power_cycle(world);
    }
}

SCENARIO(a_power_loss_at_any_call_of_a_checkpoint_loses_nothing)
{
    world->options.store.state_slack_bytes = 256;
    start_with_topic(world, "parcels", UNTIL_ACKED);
    for (uint32_t calls = 0; !is_armed(world); calls++) {
        produce(world, "parcels", 60);
        request_expect(request_settle_all(consume(world, "parcels", 55), SETTLE_ACK));

        arm_crash_after(world, calls);
        world_run_ms(world, 2 * world->options.store.checkpoint_interval_ms);
        if (!is_armed(world))
            power_cycle(world);
    }
}

static void note_done(struct command *command)
{
    command->done = NULL;
}

/* The model never hears of this try, so it would object if the message were stored again. */
static bool is_repeat(struct world *world, const struct model_message *original)
{
    struct new_message message = {
        .content = {.payload = SLICE("again"),
                    .id = slice_of(original->payload.data, MODEL_MIN_PAYLOAD_BYTES)},
        .partition = ANY_PARTITION,
    };
    struct command command = {.kind = COMMAND_PRODUCE,
                              .topic = SLICE("parcels"),
                              .produce = {.messages = &message, .count = 1},
                              .done = note_done};
    broker_submit(world->broker, &command);
    WORLD_AWAIT(world, command.done == NULL);
    return command.error.code == ERROR_NONE && message.is_duplicate;
}

SCENARIO(a_power_loss_at_any_call_of_a_checkpoint_forgets_no_id)
{
    world->sends_ids = true;
    world->options.store.state_slack_bytes = 256;
    start_with_topic(world, "parcels",
                     SETTINGS([TOPIC_PARTITIONS] = 2, [TOPIC_DEDUPE_WINDOW_MS] = DAY_MS));
    uint32_t sent = 0;
    for (uint32_t calls = 0; !is_armed(world); calls++) {
        produce(world, "parcels", 30);
        sent += 30;
        arm_crash_after(world, calls);
        world_run_ms(world, 2 * world->options.store.checkpoint_interval_ms);
        if (!is_armed(world))
            power_cycle(world);
    }
    sim_disk_heal(&world->disk);
    for (uint32_t number = 0; number < sent; number++)
        EXPECT(is_repeat(world, message_number(world, number)));
    EXPECT_EQUAL(broker_statistics(world->broker).remembered_ids, sent);
}

static void fail_a_sync_and_restart(struct world *world, const char *prefix)
{
    start_with_topic(world, "parcels", PLAIN);
    produce(world, "parcels", 10);
    arm(world, CALL_SYNC, prefix, TRAP_FAIL);
    try_produce(world, "parcels", 10);
    WORLD_AWAIT(world, world->has_stopped);
    EXPECT_ERROR(&world->failure, ERROR_IO, prefix);

    /* The cache still shows the pages that the device may lack. */
    world_kill(world);
    world_start(world);
    audit_contents(world);
    produce(world, "parcels", 10);
    await_checkpoint(world);
    world_lose_power(world, FATE_DROPPED);
    world_start(world);
    EXPECT(ack_all(world, "parcels") >= 20);
}

SCENARIO(a_failed_journal_sync_stops_the_broker_and_the_cache_is_not_trusted)
{
    fail_a_sync_and_restart(world, JOURNAL_FILES);
}

SCENARIO(a_failed_segment_sync_stops_the_broker_and_the_cache_is_not_trusted)
{
    fail_a_sync_and_restart(world, SEGMENT_FILES);
}

SCENARIO(a_failed_state_sync_stops_the_broker_and_the_cache_is_not_trusted)
{
    fail_a_sync_and_restart(world, STATE_FILES);
}

SCENARIO(a_torn_last_batch_is_cut_off_and_shadows_nothing)
{
    start_with_topic(world, "parcels", PLAIN);
    produce(world, "parcels", 5);
    arm(world, CALL_SYNC, JOURNAL_FILES, TRAP_CRASH_BEFORE);
    try_produce(world, "parcels", 40);
    world_lose_power(world, FATE_MIXED);

    world_start(world);
    uint64_t survivors = report(world, "parcels")->counts.ready;
    EXPECT(survivors == 5 || survivors == 45);
    produce(world, "parcels", 1);
    power_cycle(world);
    EXPECT_EQUAL(ack_all(world, "parcels"), survivors + 1);
}

SCENARIO(recovery_syncs_what_it_read_before_it_serves)
{
    start_with_topic(world, "parcels", PLAIN);
    arm(world, CALL_SYNC, JOURNAL_FILES, TRAP_CRASH_BEFORE);
    try_produce(world, "parcels", 3);
    world_kill(world);

    world_start(world);
    EXPECT_EQUAL(request_delivery_count(consume(world, "parcels", 10)), 3);
    world_lose_power(world, FATE_DROPPED);

    world_start(world);
    struct request *next = request_expect(begin_produce(world, "parcels", 1));
    EXPECT_EQUAL(next->command.produce.messages[0].content.offset, 3);
}

SCENARIO(a_report_shows_nothing_that_a_power_loss_could_undo)
{
    world->options.store.quick_sync_us = 0;
    start_with_topic(world, "parcels", PLAIN);
    begin_produce(world, "parcels", 3);
    uint64_t shown = describe(world, "parcels")->partitions[0].high_watermark;
    world_lose_power(world, FATE_DROPPED);

    world_start(world);
    EXPECT(describe(world, "parcels")->partitions[0].high_watermark >= shown);
}

SCENARIO(recovery_finishes_a_rewrite_of_the_state_log_that_a_death_cut_short)
{
    world->options.store.state_slack_bytes = 0;
    start_with_topic(world, "parcels", PLAIN);
    await_checkpoint(world);
    arm(world, CALL_SYNC_DIRECTORY, ".", TRAP_CRASH_BEFORE);
    for (int i = 0; i < 100 && world_is_up(world); i++) {
        produce(world, "parcels", 1);
        await_checkpoint(world);
    }
    EXPECT(!is_armed(world));
    world_kill(world);

    /* The journal moves on so far that the old state log would be of no use. */
    world->options.store.state_slack_bytes = GIB;
    world_start(world);
    produce(world, "parcels", 10000);
    world_lose_power(world, FATE_DROPPED);
    world_start(world);
}

SCENARIO(a_failed_segment_write_is_retried_and_leaves_no_copy)
{
    start_with_topic(world, "parcels", PLAIN);
    arm(world, CALL_WRITE, SEGMENT_FILES, TRAP_FAIL);
    produce(world, "parcels", 30);
    await_checkpoint(world);
    EXPECT_EQUAL(world_store(world).write_failures_total, 1);
    produce(world, "parcels", 70);

    world_stop(world);
    world_start(world);
    EXPECT_EQUAL(ack_all(world, "parcels"), 100);
}

SCENARIO(an_ack_position_never_recedes)
{
    start_with_topic(world, "parcels", PLAIN);
    produce(world, "parcels", 20);
    for (uint64_t acked = 2; acked <= 20; acked += 2) {
        struct request *first = consume(world, "parcels", 1);
        struct request *second = consume(world, "parcels", 1);
        struct request *later = request_settle_all(second, SETTLE_ACK);
        struct request *earlier = request_settle_all(first, SETTLE_ACK);
        request_expect(later);
        request_expect(earlier);

        world_run_ms(world, sim_below(&world->sim, 3 * SECOND_MS));
        power_cycle(world);
        EXPECT_EQUAL(report(world, "parcels")->counts.ready, 20 - acked);
    }
}

SCENARIO(commit_times_never_fall_when_the_clock_steps_back)
{
    start_with_topic(world, "parcels", PLAIN);
    produce(world, "parcels", 1);
    sim_runtime_step_wall(&world->runtime, -(int64_t)HOUR_MS);
    produce(world, "parcels", 1);
    await_checkpoint(world);
    power_cycle(world);
    produce(world, "parcels", 1);

    EXPECT(message_number(world, 2)->time_ms >= message_number(world, 0)->time_ms);
}
