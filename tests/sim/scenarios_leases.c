/* Leases, acks and waiting polls. */
#include "scenario.h"

static void expect_still_waiting(struct world *world, const struct request *poll)
{
    world_run_ms(world, SECOND_MS);
    EXPECT(!poll->is_done);
}

static struct receipt expect_woken(struct world *world, const struct request *poll)
{
    world_run_ms(world, SECOND_MS);
    EXPECT(poll->is_done);
    return request_delivery(poll, 0)->receipt;
}

SCENARIO(a_lapsed_receipt_cannot_ack_a_redelivered_message)
{
    start_with_topic(world, "parcels", PLAIN);
    produce(world, "parcels", 1);
    struct receipt first = consume_one(world, "parcels");
    world_run_ms(world, LEASE_MS + SECOND_MS);
    struct receipt second = consume_one(world, "parcels");
    EXPECT(!settle(world, "parcels", first, SETTLE_ACK));

    power_cycle(world);
    EXPECT(!settle(world, "parcels", first, SETTLE_ACK));
    EXPECT(settle(world, "parcels", second, SETTLE_ACK));
}

SCENARIO(leases_and_delivery_counts_survive_a_restart)
{
    start_with_topic(world, "parcels", PLAIN);
    produce(world, "parcels", 1);
    EXPECT(settle(world, "parcels", consume_one(world, "parcels"), SETTLE_NACK));
    EXPECT(settle(world, "parcels", consume_one(world, "parcels"), SETTLE_RELEASE));
    EXPECT(settle(world, "parcels", consume_one(world, "parcels"), SETTLE_EXTEND));

    power_cycle(world);
    EXPECT_EQUAL(request_delivery_count(consume(world, "parcels", 1)), 0);
    world_run_ms(world, LEASE_MS + SECOND_MS);
    power_cycle(world);
    EXPECT_EQUAL(request_delivery(consume(world, "parcels", 1), 0)->deliveries, 3);
}

SCENARIO(one_unacked_message_stalls_nothing_and_is_redelivered)
{
    world->options.max_unsettled = 50;
    start_with_topic(
        world, "parcels",
        SETTINGS([TOPIC_MAX_ACKED_AHEAD] = 10, [TOPIC_VISIBILITY_TIMEOUT_MS] = 5 * MINUTE_MS));
    produce(world, "parcels", 1);
    struct receipt straggler = consume_one(world, "parcels");

    produce(world, "parcels", 3000);
    EXPECT_EQUAL(ack_all(world, "parcels"), 3000);
    world_run_ms(world, 5 * MINUTE_MS);
    EXPECT_EQUAL(consume_one(world, "parcels").offset, straggler.offset);
}

SCENARIO(nothing_acked_out_of_order_returns_after_a_clean_stop)
{
    start_with_topic(world, "parcels", PLAIN);
    produce(world, "parcels", 10);
    struct request *taken = consume(world, "parcels", 10);
    static const guint order[] = {9, 3, 7, 0, 4, 8};
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
        EXPECT(settle(world, "parcels", request_delivery(taken, order[i])->receipt, SETTLE_ACK));

    world_stop(world);
    world_start(world);
    world_run_ms(world, LEASE_MS + SECOND_MS);
    EXPECT_EQUAL(ack_all(world, "parcels"), 4);
}

SCENARIO(a_cancelled_consume_gives_its_message_back_at_once)
{
    start_with_topic(world, "parcels", PLAIN);
    produce(world, "parcels", 1);
    struct request *abandoned = begin_poll(world, "parcels", ANY_PARTITION);
    request_cancel(abandoned);
    request_await(abandoned);

    EXPECT_EQUAL(request_delivery(consume(world, "parcels", 1), 0)->deliveries, 1);
}

SCENARIO(a_failed_read_leaves_no_message_leased)
{
    start_with_topic(world, "parcels", PLAIN);
    produce(world, "parcels", 100);
    world_stop(world);
    world_start(world);

    world->disk.flaky = (struct call_filter){CALL_READ, SEGMENT_FILES};
    world->disk.flaky_percent = 100;
    struct request *failed = request_await(
        request_consume(world, "parcels", (struct consume){.partition = 0, .max = 5}));
    EXPECT_EQUAL(request_delivery_count(failed), 0);
    EXPECT_EQUAL(report(world, "parcels")->counts.leased, 0);

    sim_disk_heal(&world->disk);
    EXPECT_EQUAL(expect_woken(world, begin_poll(world, "parcels", 0)).offset, 0);
}

SCENARIO(a_produce_a_nack_and_a_lapse_each_wake_one_poll)
{
    start_with_topic(world, "parcels", PLAIN);
    struct request *polls[3];
    for (size_t i = 0; i < G_N_ELEMENTS(polls); i++) {
        polls[i] = begin_poll(world, "parcels", ANY_PARTITION);
        expect_still_waiting(world, polls[i]);
    }

    produce(world, "parcels", 1);
    struct receipt first = expect_woken(world, polls[0]);
    expect_still_waiting(world, polls[1]);

    EXPECT(settle(world, "parcels", first, SETTLE_NACK));
    expect_woken(world, polls[1]);
    expect_still_waiting(world, polls[2]);

    world_run_ms(world, LEASE_MS - 2 * SECOND_MS);
    expect_woken(world, polls[2]);
}

SCENARIO(a_pinned_poll_blocks_no_other)
{
    start_with_topic(world, "parcels", SETTINGS([TOPIC_PARTITIONS] = 2));
    struct request *pinned = begin_poll(world, "parcels", 0);
    struct request *roaming = begin_poll(world, "parcels", ANY_PARTITION);
    expect_still_waiting(world, roaming);

    request_expect(
        request_produce(world, "parcels", &(struct message_plan){1, NULL, PAYLOAD_BYTES}, 1));
    EXPECT_EQUAL(expect_woken(world, roaming).partition, 1);
    expect_still_waiting(world, pinned);
}

SCENARIO(an_ack_at_the_in_flight_cap_wakes_a_poll)
{
    start_with_topic(world, "parcels", SETTINGS([TOPIC_MAX_IN_FLIGHT] = 2));
    produce(world, "parcels", 3);
    struct request *taken = consume(world, "parcels", 3);
    EXPECT_EQUAL(request_delivery_count(taken), 2);
    struct request *poll = begin_poll(world, "parcels", ANY_PARTITION);
    expect_still_waiting(world, poll);

    EXPECT(settle(world, "parcels", request_delivery(taken, 1)->receipt, SETTLE_ACK));
    EXPECT_EQUAL(expect_woken(world, poll).offset, 2);
}

SCENARIO(retention_that_frees_the_in_flight_cap_wakes_a_poll)
{
    start_with_topic(world, "parcels",
                     SETTINGS([TOPIC_MAX_IN_FLIGHT] = 1, [TOPIC_RETENTION_MS] = 10 * SECOND_MS));
    produce(world, "parcels", 1);
    consume_one(world, "parcels");
    world_run_ms(world, 8 * SECOND_MS);
    produce(world, "parcels", 1);
    struct request *poll = begin_poll(world, "parcels", ANY_PARTITION);
    expect_still_waiting(world, poll);

    world_run_ms(world, 2 * SECOND_MS);
    EXPECT_EQUAL(expect_woken(world, poll).offset, 1);
}

SCENARIO(a_poll_that_must_read_the_disk_wakes_the_next_when_it_is_done)
{
    start_with_topic(world, "parcels", PLAIN);
    produce(world, "parcels", 2);
    struct request *taken = consume(world, "parcels", 2);
    world_stop(world);
    world_start(world);
    struct request *first = begin_poll(world, "parcels", ANY_PARTITION);
    struct request *second = begin_poll(world, "parcels", ANY_PARTITION);
    expect_still_waiting(world, second);

    request_expect(request_settle_all(taken, SETTLE_NACK));
    expect_woken(world, first);
    expect_woken(world, second);
}

SCENARIO(a_clean_stop_ends_polls_and_finishes_produces)
{
    start_with_topic(world, "parcels", PLAIN);
    create_topic(world, "letters", PLAIN);
    struct request *poll = begin_poll(world, "letters", ANY_PARTITION);
    expect_still_waiting(world, poll);
    struct request *last = begin_produce(world, "parcels", 3);

    uint64_t asked_us = world->sim.now_us;
    world_stop(world);
    EXPECT(world->sim.now_us - asked_us < G_USEC_PER_SEC);
    EXPECT_EQUAL(last->command.error.code, ERROR_NONE);
    world_start(world);
}

SCENARIO(a_settle_wakes_a_poll_that_its_window_held_back)
{
    start_with_topic(world, "parcels", PLAIN);
    produce(world, "parcels", 3);
    struct consume stream = {.max = 3, .wait_ms = MINUTE_MS, .window = lease_window_open(2)};
    struct request *taken = request_expect(request_consume(world, "parcels", stream));
    EXPECT_EQUAL(request_delivery_count(taken), 2);
    struct request *poll = request_consume(world, "parcels", stream);
    expect_still_waiting(world, poll);

    EXPECT(settle(world, "parcels", request_delivery(taken, 0)->receipt, SETTLE_ACK));
    EXPECT_EQUAL(expect_woken(world, poll).offset, 2);
    lease_window_close(stream.window);
}

SCENARIO(a_message_that_falls_due_wakes_a_poll_and_a_tail)
{
    world_keep_ledger(world);
    start_with_topic(world, "parcels", PLAIN);
    request_expect(begin_delayed_produce(world, "parcels", 1, 10 * SECOND_MS));
    g_autoptr(GArray) offsets = g_array_new(false, true, sizeof(uint64_t));
    struct command command = {.kind = COMMAND_TAIL,
                              .tail = {.offsets = offsets, .max = 1, .wait_ms = MINUTE_MS}};
    command.tail = request_expect(request_submit(world, "parcels", command))->command.tail;
    struct request *tail = request_submit(world, "parcels", command);
    struct request *poll = begin_poll(world, "parcels", ANY_PARTITION);
    world_run_ms(world, 9 * SECOND_MS + 500);
    EXPECT(!tail->is_done && !poll->is_done);

    expect_woken(world, poll);
    expect_woken(world, tail);
}
