/* A broker that is kept busy, or whose disk is slow, still gets round to everything. */
#include "scenario.h"

/* One message that fills a batch by itself. */
static struct request *begin_large_produce(struct world *world, const char *topic)
{
    struct message_plan plan = {ANY_PARTITION, NULL, world->options.store.batch_bytes};
    return request_produce(world, topic, &plan, 1);
}

SCENARIO(waiting_input_shares_a_commit_but_cannot_put_it_off_for_long)
{
    world->options.store.quick_sync_us = G_USEC_PER_SEC;
    start_with_topic(world, "parcels", PLAIN);
    world_run_ms(world, 100);
    world->runtime.input_percent = 100;

    struct request *first = begin_produce(world, "parcels", 1);
    world_run_us(world, 500);
    struct request *second = begin_produce(world, "parcels", 1);
    EXPECT(!first->is_done);
    world_run_us(world, 600);
    EXPECT(first->is_done && second->is_done);
}

SCENARIO(an_ack_that_waits_for_room_is_not_overtaken_by_later_produces)
{
    world->options.store.quick_sync_us = 0;
    world->options.store.checkpoint_interval_ms = HOUR_MS;
    world->options.store.journal_file_bytes = 256 * KIB;
    world->options.store.checkpoint_bytes = 512 * KIB;
    world->options.store.write_buffer_bytes = MIB;
    start_with_topic(world, "parcels", PLAIN);
    produce(world, "parcels", 1);
    struct request *taken = consume(world, "parcels", 1);
    world_run_ms(world, 100);

    struct request *producers[2] = {begin_large_produce(world, "parcels")};
    sim_runtime_turn(&world->runtime, world->sim.now_us);
    producers[1] = begin_large_produce(world, "parcels");
    struct request *ack = request_settle_all(taken, SETTLE_ACK);
    for (int turn = 0; turn < 4; turn++) {
        request_expect(producers[turn % 2]);
        producers[turn % 2] = begin_large_produce(world, "parcels");
    }
    EXPECT(ack->is_done);
    request_expect(producers[0]);
    request_expect(producers[1]);
}

SCENARIO(a_consume_never_answers_with_leases_that_lapsed_while_it_read)
{
    world->options.store.block_bytes = 256;
    start_with_topic(world, "parcels", PLAIN);
    produce(world, "parcels", 100);
    world_stop(world);
    world_start(world);

    world->runtime.max_job_delay_us = 20000;
    struct request *taken = request_expect(
        request_consume(world, "parcels", (struct consume){.max = 100, .lease_ms = 5}));
    EXPECT(request_delivery_count(taken) > 0);
    for (guint i = 0; i < request_delivery_count(taken); i++)
        EXPECT(request_delivery(taken, i)->lease_expires_at_ms + 1 >=
               runtime_wall_ms(&world->runtime.runtime));
}

SCENARIO(slow_reads_do_not_keep_retention_from_the_last_partitions)
{
    const uint32_t partitions = MODEL_MAX_PARTITIONS;
    world->options.store.read_cache_bytes = 0;
    world->options.store.segment_bytes = world->options.store.block_bytes = MIB;
    world->options.store.journal_file_bytes = MIB;
    start_with_topic(
        world, "parcels",
        SETTINGS([TOPIC_PARTITIONS] = partitions, [TOPIC_RETENTION_MS] = 10 * SECOND_MS));

    world->runtime.pool_delay_us = 200000;
    for (int round = 0; round < 100; round++) {
        produce(world, "parcels", partitions);
        world_run_ms(world, 300);
    }
    struct browse first = {.partition = partitions - 1, .max = 1, .exact = true};
    struct request *replay = request_await(request_browse(world, "parcels", first));
    EXPECT_ERROR(&replay->command.error, ERROR_OFFSET_GONE, "aged out");
    world->runtime.pool_delay_us = 0;
}

SCENARIO(a_checkpoint_of_many_segments_is_put_off_but_comes_before_the_journal_is_full)
{
    struct store_options *options = &world->options.store;
    options->checkpoint_interval_ms = HOUR_MS;
    options->checkpoint_bytes = 128 * KIB;
    options->many_segments = 2;
    start_with_topic(world, "parcels", SETTINGS([TOPIC_PARTITIONS] = 3));
    world_run_ms(world, SECOND_MS);

    uint64_t checkpoints = world_store(world).checkpoints_total;
    uint64_t started_us = world->sim.now_us;
    uint64_t most_used_bytes = 0;
    while (world_store(world).checkpoints_total == checkpoints) {
        most_used_bytes = world_store(world).journal_used_bytes;
        produce(world, "parcels", 16);
    }
    EXPECT(most_used_bytes > 3 * options->checkpoint_bytes);
    EXPECT(world->sim.now_us - started_us < HOUR_MS * 1000 / 2);
}
