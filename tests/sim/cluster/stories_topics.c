/* Topics that are deleted and made again while a node is not looking. */
#include "story.h"

static void delete_through(struct host *host)
{
    client_expect(
        client_administer(host, "orders", (struct catalog_change){.action = CATALOG_DELETE_TOPIC}));
}

/* With a partition for each host. */
static struct tracked_topic *make_again_through(struct host *host)
{
    delete_through(host);
    client_expect(
        client_administer(host, "orders", plan_creation((struct topic_plan){.partitions = 3})));
    return tracker_find(&host->fleet->tracker, SLICE("orders"));
}

STORY(a_node_that_misses_a_delete_and_a_create_serves_nothing_old)
{
    struct cast cast = cast_assemble(fleet, PLAIN);
    produce(cast.owner, cast.topic, TO_FIRST, 50);
    host_kill(cast.owner);
    await_absence(cast.owner);
    struct tracked_topic *namesake = make_again_through(cast.other);
    restart(cast.owner);
    move(namesake, 0, cast.owner);
    produce(cast.owner, namesake, TO_FIRST, 3);
    EXPECT_EQUAL(ack_all(cast.owner, namesake, DEFAULT_READER), 3);
}

STORY(an_outbox_for_a_deleted_topic_feeds_no_namesake_and_stalls_no_other)
{
    struct cast cast = cast_assemble(fleet, PLAIN);
    struct tracked_topic *other = create_topic(fleet, "receipts", PLAIN);
    move(other, 0, cast.owner);
    isolate(cast.third);
    produce(cast.third, cast.topic, TO_FIRST, 100);
    produce(cast.third, other, TO_FIRST, 10);
    struct tracked_topic *namesake = make_again_through(cast.owner);

    cast.third->follower.is_lagging = true;
    network_heal(fleet);
    FLEET_AWAIT(fleet, inside_outbox_messages(cast.third) == 100);
    EXPECT_EQUAL(ack_all(cast.owner, other, DEFAULT_READER), 10);
    cast.third->follower.is_lagging = false;
    await_empty_outboxes(fleet);
    EXPECT_EQUAL(ack_all(cast.owner, namesake, DEFAULT_READER), 0);
}

STORY(a_late_ack_for_a_deleted_topic_settles_nothing_in_its_namesake)
{
    struct cast cast = cast_assemble(fleet, PLAIN);
    produce(cast.owner, cast.topic, TO_FIRST, 1);
    const struct errand *old = client_expect(begin_poll(cast.third, cast.topic, 0, ONE));
    cast.third->follower.is_lagging = true;
    struct tracked_topic *namesake = make_again_through(cast.owner);
    produce(cast.owner, namesake, WITH_ID, 1);
    const struct errand *fresh = client_expect(begin_poll(cast.owner, namesake, 0, ONE));

    FOR_EACH_HOST (host, fleet)
        EXPECT(
            !client_await(begin_settle_all(host, old, SETTLE_ACK))->command.settle.items->settled);
    EXPECT(client_expect(begin_settle_all(cast.owner, fresh, SETTLE_ACK))
               ->command.settle.items->settled);
}

STORY(a_move_that_is_cleared_up_after_a_create_spares_the_namesake)
{
    struct cast cast = cast_assemble(fleet, PLAIN);
    produce(cast.owner, cast.topic, TO_FIRST, 100);
    cast_move_until(&cast, STAGE_ARRIVED);
    cast.owner->runtime.pool_delay_us = cast.other->runtime.pool_delay_us = 300000;
    cast.owner->follower.is_lagging = cast.other->follower.is_lagging = true;
    fleet->agreement.is_stalled = false;
    struct tracked_topic *namesake = make_again_through(cast.third);
    cast.owner->follower.is_lagging = cast.other->follower.is_lagging = false;
    for (uint32_t i = 0; i < 3; i++)
        produce(cast.third, namesake, (struct parcel_plan){.partition = i, .has_id = true}, 20);

    fleet_run_ms(fleet, 10 * SECOND_MS);
    FOR_EACH_HOST (host, fleet) {
        host->runtime.pool_delay_us = 0;
        host_lose_power(host);
    }
    ending_heal(fleet);
    EXPECT_EQUAL(ack_all(cast.third, namesake, DEFAULT_READER), 60);
}

STORY(a_delete_ends_polls_on_every_node_and_outlasts_a_crash)
{
    struct cast cast = cast_assemble(fleet, (struct topic_plan){.partitions = 3});
    create_consumer(fleet, "orders", "audit");
    produce(cast.third, cast.topic, TO_FIRST, 100);
    await_empty_outboxes(fleet);
    EXPECT_EQUAL(ack_all(cast.third, cast.topic, DEFAULT_READER), 100);
    struct consume waiting = {.partition = 1, .max = 1, .wait_ms = HOUR_MS};
    const struct errand *polls[] = {begin_poll(cast.other, cast.topic, 0, waiting),
                                    begin_poll(cast.third, cast.topic, 0, waiting)};

    client_administer(cast.other, "orders",
                      (struct catalog_change){.action = CATALOG_DELETE_TOPIC});
    while (!cast.topic->is_deleted) {
        FOR_EACH_HOST (host, fleet)
            begin_produce(host, cast.topic, TO_FIRST, 2);
        fleet_run_us(fleet, 500);
    }
    fleet_run_us(fleet, sim_magnitude(&fleet->sim, 1, 10000));
    host_lose_power(cast.owner);
    FLEET_AWAIT_WITHIN(fleet, 4 * SECOND_MS, polls[0]->is_done && polls[1]->is_done);
}
