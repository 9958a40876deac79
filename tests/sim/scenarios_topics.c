/* Topics that are purged, deleted and made again. */
#include "scenario.h"

static void replace_elsewhere(struct world *world, struct slice name)
{
    commit_elsewhere(world, (struct catalog_change){.action = CATALOG_DELETE_TOPIC, .name = name});
    commit_elsewhere(world, (struct catalog_change){.action = CATALOG_CREATE_TOPIC,
                                                    .name = name,
                                                    .settings = topic_default_settings()});
}

SCENARIO(a_node_that_missed_a_delete_and_a_recreate_serves_none_of_the_old_data)
{
    start_with_topic(world, "parcels", PLAIN);
    produce(world, "parcels", 100);
    world_stop(world);
    replace_elsewhere(world, SLICE("parcels"));

    world_start(world);
    EXPECT_EQUAL(ack_all(world, "parcels"), 0);
    WORLD_AWAIT(world, audit_count_segments(world) == 0);
}

SCENARIO(a_purge_takes_effect_exactly_once)
{
    start_with_topic(world, "parcels", PLAIN);
    produce(world, "parcels", 100);
    world_lose_power(world, FATE_ANY);
    commit_elsewhere(
        world, (struct catalog_change){.action = CATALOG_PURGE_TOPIC, .name = SLICE("parcels")});

    world_start(world);
    EXPECT_EQUAL(report(world, "parcels")->counts.ready, 0);
    produce(world, "parcels", 7);
    power_cycle(world);
    await_checkpoint(world);
    power_cycle(world);
    EXPECT_EQUAL(ack_all(world, "parcels"), 7);
}

SCENARIO(queued_produces_never_enter_a_namesake_and_stall_no_other_topic)
{
    start_with_topic(world, "parcels", PLAIN);
    create_topic(world, "letters", PLAIN);
    struct request *deletion = begin_delete(world, "parcels");
    for (int i = 0; i < 200; i++)
        begin_produce(world, "parcels", 40);
    struct request *bystander = begin_produce(world, "letters", 1);
    request_expect(deletion);
    create_topic(world, "parcels", PLAIN);

    request_expect(bystander);
    WORLD_AWAIT(world, list_is_empty(&world->open_requests));
    EXPECT_EQUAL(describe(world, "parcels")->partitions[0].next_offset, 0);
}

SCENARIO(a_late_ack_for_a_deleted_topic_skips_nothing_in_its_namesake)
{
    start_with_topic(world, "parcels", PLAIN);
    produce(world, "parcels", 1);
    struct receipt old = consume_one(world, "parcels");
    delete_topic(world, "parcels");
    create_topic(world, "parcels", PLAIN);
    produce(world, "parcels", 1);

    struct receipt current = consume_one(world, "parcels");
    EXPECT_EQUAL(current.offset, old.offset);
    EXPECT(!settle(world, "parcels", old, SETTLE_ACK));
    EXPECT(settle(world, "parcels", current, SETTLE_ACK));
}

SCENARIO(a_late_clean_up_spares_the_files_of_a_namesake)
{
    start_with_topic(world, "parcels", PLAIN);
    produce(world, "parcels", 200);
    await_checkpoint(world);
    world->disk.flaky = (struct call_filter){CALL_CHANGE_NAME, SEGMENT_FILES};
    world->disk.flaky_percent = 100;
    delete_topic(world, "parcels");
    create_topic(world, "parcels", PLAIN);
    produce(world, "parcels", 200);
    await_checkpoint(world);

    sim_disk_heal(&world->disk);
    power_cycle(world);
    EXPECT(damage_locate(world, SEGMENT_FILES, message_number(world, 0)).path == NULL);
    EXPECT_EQUAL(ack_all(world, "parcels"), 200);
}

SCENARIO(a_delete_ends_waiting_polls_at_once)
{
    start_with_topic(world, "parcels", PLAIN);
    struct request *roaming = begin_poll(world, "parcels", ANY_PARTITION);
    struct request *pinned = begin_poll(world, "parcels", 0);
    delete_topic(world, "parcels");
    world_run_ms(world, 1);
    EXPECT(roaming->is_done && pinned->is_done);
}

SCENARIO(a_crash_at_any_call_of_a_delete_leaks_no_file)
{
    world_start(world);
    bool has_finished = false;
    for (uint32_t calls = 0; !has_finished; calls++) {
        create_topic(world, "parcels", SETTINGS([TOPIC_PARTITIONS] = 2));
        produce(world, "parcels", 100);
        await_checkpoint(world);

        world->disk.trap = (struct trap){{CALL_ANY & ~CALL_INSPECT, NULL}, calls, TRAP_CRASH};
        begin_delete(world, "parcels");
        begin_produce(world, "parcels", 40);
        world_run_ms(world, 10 * SECOND_MS);
        has_finished = world_is_up(world);

        sim_disk_heal(&world->disk);
        power_cycle(world);
        audit_delete_everything(world);
    }
}

static void churn(struct world *world, int topics)
{
    for (int i = 0; i < topics; i++) {
        create_topic(world, "parcels", SETTINGS([TOPIC_PARTITIONS] = 4));
        produce(world, "parcels", 40);
        consume(world, "parcels", 10);
        delete_topic(world, "parcels");
    }
    audit_delete_everything(world);
    await_checkpoint(world);
}

SCENARIO(topics_that_churn_leave_nothing_behind)
{
    world->options.store.state_slack_bytes = KIB;
    world_start(world);
    churn(world, 1);
    guint handles = world->disk.handles->len;
    uint64_t used_bytes = sim_disk_used_bytes(&world->disk);
    uint32_t timers = world->runtime.runtime.timers.count;

    churn(world, 200);
    EXPECT_EQUAL(world->disk.handles->len, handles);
    EXPECT(sim_disk_used_bytes(&world->disk) <= used_bytes + 16 * KIB);
    EXPECT(world->runtime.runtime.timers.count <= timers + 1);
    EXPECT_EQUAL(world_store(world).read_cache_bytes, 0);
}

SCENARIO(deleting_a_huge_topic_keeps_the_loop_off_the_disk)
{
    world->options.store.segment_bytes = 4 * KIB;
    world->options.store.quick_sync_us = 0;
    start_with_topic(world, "parcels", PLAIN);
    create_topic(world, "letters", PLAIN);
    produce(world, "parcels", 8000);
    await_checkpoint(world);

    uint64_t calls = world->disk.calls_on_loop;
    begin_delete(world, "parcels");
    produce(world, "letters", 1);
    WORLD_AWAIT(world, audit_count_segments(world) == 1);
    EXPECT_EQUAL(world->disk.calls_on_loop, calls);
}

SCENARIO(a_change_that_waits_for_room_cannot_reach_a_namesake)
{
    world->options.store.quick_sync_us = 0;
    start_with_topic(world, "parcels", PLAIN);
    create_topic(world, "letters", PLAIN);
    begin_produce(world, "letters", 40);
    struct request *held_up = begin_delete(world, "parcels");
    replace_elsewhere(world, SLICE("parcels"));

    EXPECT_ERROR(&request_await(held_up)->command.error, ERROR_TOPIC_NOT_FOUND, "");
    produce(world, "parcels", 1);
}

SCENARIO(a_catalog_that_fails_stops_the_broker_and_ends_every_command)
{
    start_with_topic(world, "parcels", PLAIN);
    struct request *poll = begin_poll(world, "parcels", ANY_PARTITION);
    begin_produce(world, "parcels", 10);

    struct error error = {0};
    error_set(&error, ERROR_IO, "the catalog's disk has failed");
    world->may_fail = true;
    world->consensus.listener.failed(world->consensus.listener.context, &error);
    WORLD_AWAIT(world, world->has_stopped);
    EXPECT_ERROR(&world->failure, ERROR_IO, error.message);
    EXPECT(poll->is_done);
    power_cycle(world);
}

SCENARIO(an_emptied_catalog_stops_the_broker_and_deletes_nothing)
{
    start_with_topic(world, "parcels", PLAIN);
    produce(world, "parcels", 100);
    world_stop(world);
    guint files = audit_count_segments(world);
    g_ptr_array_set_size(world->consensus.entries, 0);
    world->consensus.snapshot_entries = 0;

    struct error error = {0};
    EXPECT(world_open(world, &error));
    world->may_fail = true;
    WORLD_AWAIT(world, world->has_stopped);
    EXPECT_ERROR(&world->failure, ERROR_CORRUPT, "catalog");
    world_stop(world);
    EXPECT_EQUAL(audit_count_segments(world), files);
}
