/* Receipts and attempts on topics with SQS's rules. */
#include "scenario.h"

static void start_with_queue(struct world *world, bool is_ordered)
{
    world_keep_ledger(world);
    start_with_topic(
        world, "parcels",
        SETTINGS([TOPIC_DELIVERY_RULES] = DELIVERY_RULES_SQS, [TOPIC_ORDERED] = is_ordered));
    request_expect(begin_delayed_produce(world, "parcels", 3, 0));
}

static struct request *begin_attempt(struct world *world)
{
    struct consume attempt = {.partition = ANY_PARTITION, .max = 3, .attempt = SLICE("one")};
    return request_consume(world, "parcels", attempt);
}

static const struct delivery *attempt(struct world *world)
{
    return request_delivery(request_expect(begin_attempt(world)), 0);
}

SCENARIO(a_receipt_acks_even_if_a_crash_has_lost_its_lease)
{
    start_with_queue(world, false);
    struct receipt last = request_delivery(consume(world, "parcels", 3), 2)->receipt;
    power_cycle(world);
    EXPECT(settle(world, "parcels", last, SETTLE_ACK));

    power_cycle(world);
    world_run_ms(world, LEASE_MS + SECOND_MS);
    EXPECT_EQUAL(ack_all(world, "parcels"), 2);
}

SCENARIO(an_attempt_can_be_repeated_for_five_minutes)
{
    start_with_queue(world, true);
    uint64_t nonce = attempt(world)->receipt.nonce;
    world_run_ms(world, COMMAND_ATTEMPT_MS - MINUTE_MS);
    power_cycle(world);
    EXPECT_EQUAL(attempt(world)->receipt.nonce, nonce);

    world_run_ms(world, MINUTE_MS);
    const struct delivery *fresh = attempt(world);
    EXPECT_EQUAL(fresh->deliveries, 2);
    EXPECT_EQUAL(attempt(world)->receipt.nonce, fresh->receipt.nonce);
}

SCENARIO(a_consume_that_is_cancelled_leaves_its_leases_to_its_repeat)
{
    start_with_queue(world, true);
    struct request *abandoned = begin_attempt(world);
    struct request *repeat = begin_attempt(world);
    request_cancel(abandoned);
    EXPECT(
        settle(world, "parcels", request_delivery(request_expect(repeat), 0)->receipt, SETTLE_ACK));
}
