/* Outboxes and hand-offs: what each end must have synced before the other may rely on it. */
#include "story.h"

#define ORDERED ((struct topic_plan){.is_ordered = true})
#define KEYED ((struct parcel_plan){.partition = ANY_PARTITION, .key = "a"})

/* The topic "postings", on the third host. */
static struct tracked_topic *add_next_topic(const struct cast *cast, struct topic_plan plan)
{
    struct tracked_topic *next = create_topic(cast->fleet, "postings", plan);
    move(next, 0, cast->third);
    await_empty_outboxes(cast->fleet); /* of audit records */
    return next;
}

static struct ticket *take_one(const struct cast *cast)
{
    const struct errand *poll = client_expect(begin_poll(cast->other, cast->topic, 0, ONE));
    EXPECT_EQUAL(poll->exchange.tickets->len, 1);
    return poll->exchange.tickets->pdata[0];
}

static struct errand *begin_hand_off_of(const struct cast *cast, struct ticket *ticket,
                                        struct new_message message)
{
    message.topic = SLICE("postings");
    struct settlement ack = {.action = SETTLE_ACK, .hand_off = {&message, .count = 1}};
    return client_settle(cast->other, &ticket, &ack, 1);
}

static struct errand *begin_hand_off(const struct cast *cast, struct ticket *ticket)
{
    return begin_hand_off_of(cast, ticket, invent_message(&cast->fleet->tracker, KEYED));
}

static void expect_ready(const struct cast *cast, const struct tracked_topic *topic, uint32_t count)
{
    await_empty_outboxes(cast->fleet);
    EXPECT_EQUAL(ack_all(cast->other, topic, DEFAULT_READER), count);
}

STORY(an_outbox_keeps_a_message_until_its_owner_has_synced_it)
{
    struct cast cast = cast_assemble(fleet, PLAIN);
    slow_down_commits(cast.owner);
    produce(cast.third, cast.topic, TO_FIRST, 5);
    await_empty_outboxes(fleet);
    fleet_run_ms(fleet, SLOW_COMMIT_MS / 4);
    host_lose_power(cast.owner);
    ending_heal(fleet);
    expect_ready(&cast, cast.topic, 5);
}

STORY(a_hand_off_does_not_leave_before_its_ack_is_synced)
{
    struct cast cast = cast_assemble(fleet, PLAIN);
    struct tracked_topic *next = add_next_topic(&cast, PLAIN);
    produce(cast.owner, cast.topic, TO_FIRST, 1);
    slow_down_commits(cast.owner);
    begin_hand_off(&cast, take_one(&cast));
    fleet_run_ms(fleet, SLOW_COMMIT_MS / 2);
    host_lose_power(cast.owner);
    ending_heal(fleet);
    expect_ready(&cast, next, 0);
    expect_ready(&cast, cast.topic, 1);
}

STORY(an_owner_drops_a_hand_off_whose_id_it_knows)
{
    struct cast cast = cast_assemble(fleet, PLAIN);
    struct tracked_topic *next = add_next_topic(&cast, PLAIN);
    produce(cast.owner, cast.topic, TO_FIRST, 1);
    produce(cast.owner, next, WITH_ID, 1);
    struct new_message repeat = last_parcel(fleet)->first_try;
    EXPECT(client_expect(begin_hand_off_of(&cast, take_one(&cast), repeat))
               ->command.settle.items->settled);
    expect_ready(&cast, next, 1);
}

/* Moves */

STORY(a_delivery_that_is_repeated_after_a_move_adds_nothing)
{
    struct cast cast = cast_assemble(fleet, PLAIN);
    network_stall(cast.owner, cast.third, 2 * SECOND_MS);
    produce(cast.third, cast.topic, TO_FIRST, 5);
    fleet_run_ms(fleet, SECOND_MS);
    EXPECT_EQUAL(ack_all(cast.other, cast.topic, DEFAULT_READER), 5);
    EXPECT_EQUAL(inside_outbox_messages(cast.third), 5);
    network_sever(cast.owner, cast.third);
    host_kill(cast.third);
    await_absence(cast.third);
    client_expect(begin_move(cast.other, cast.topic, 0, cast.other));
    cast_await_end_of_move(&cast);
    restart(cast.third);
    expect_ready(&cast, cast.topic, 0);
}

/* The ack would live on in the copy, and its hand-off be lost with the source's outbox. */
STORY(a_move_carries_no_ack_that_its_source_has_yet_to_sync)
{
    struct cast cast = cast_assemble(fleet, PLAIN);
    add_next_topic(&cast, PLAIN);
    struct consume all = {.partition = ANY_PARTITION, .max = 100};
    produce(cast.owner, cast.topic, TO_FIRST, all.max);
    slow_down_commits(cast.owner);
    const GPtrArray *tickets =
        client_expect(begin_poll(cast.other, cast.topic, 0, all))->exchange.tickets;

    begin_move(cast.third, cast.topic, 0, cast.other);
    for (guint i = 0; inside_serves(cast.owner, cast.first); i++) {
        CHECK(i < tickets->len, "the move never comes to its seal");
        begin_hand_off(&cast, tickets->pdata[i]);
        fleet_run_ms(fleet, SLOW_COMMIT_MS / 4);
    }
    fleet_run_ms(fleet, SLOW_COMMIT_MS / 4);
    host_lose_power(cast.owner);
}

static struct cast assemble_ordered(struct fleet *fleet, struct tracked_topic **next)
{
    struct cast cast = cast_assemble(fleet, ORDERED);
    *next = add_next_topic(&cast, ORDERED);
    produce(cast.owner, cast.topic, KEYED, 3);
    fleet->agreement.leader = cast.other; /* so that the others hear from it when they are cut */
    return cast;
}

STORY(hand_offs_keep_their_order_when_their_source_moves)
{
    struct tracked_topic *next;
    struct cast cast = assemble_ordered(fleet, &next);
    network_cut(cast.owner, cast.third);
    for (int i = 0; i < 2; i++) {
        client_expect(begin_hand_off(&cast, take_one(&cast)));
        client_await(begin_move(cast.other, cast.topic, 0, cast.other));
        fleet_run_ms(fleet, 40 * SECOND_MS);
    }
    reunite(fleet);
    expect_ready(&cast, next, 2);
}

/* The second comes while the source waits for the first to be delivered, and then gets stuck. */
STORY(a_hand_off_from_just_before_the_seal_is_not_overtaken)
{
    struct tracked_topic *next;
    struct cast cast = assemble_ordered(fleet, &next);
    network_stall(cast.third, cast.owner, SECOND_MS);
    client_expect(begin_hand_off(&cast, take_one(&cast)));
    begin_move(cast.other, cast.topic, 0, cast.other);
    fleet_run_ms(fleet, SECOND_MS / 2);
    client_expect(begin_hand_off(&cast, take_one(&cast)));
    EXPECT_EQUAL(inside_outbox_messages(cast.owner), 2);
    FLEET_AWAIT(fleet, inside_outbox_messages(cast.owner) == 1);
    network_sever(cast.owner, cast.third);
    network_cut(cast.owner, cast.third);

    fleet_run_ms(fleet, 40 * SECOND_MS);
    client_expect(begin_hand_off(&cast, take_one(&cast)));
    reunite(fleet);
    expect_ready(&cast, next, 3);
}

static struct errand *begin_hand_off_to_orders(const struct cast *cast, struct ticket *ticket,
                                               const char *key)
{
    struct new_message message = invent_message(
        &cast->fleet->tracker, (struct parcel_plan){.partition = ANY_PARTITION, .key = key});
    message.topic = SLICE("orders");
    struct settlement ack = {.action = SETTLE_ACK, .hand_off = {&message, .count = 1}};
    return client_settle(cast->other, &ticket, &ack, 1);
}

/* There its next move could leave it behind, since no seal waits for the partition's own outbox. */
STORY(what_a_partition_hands_off_to_itself_never_waits_in_an_outbox)
{
    struct cast cast = cast_assemble(fleet, ORDERED);
    struct cast feeder = cast;
    feeder.topic = create_topic(fleet, "postings", PLAIN);
    move(feeder.topic, 0, cast.other);
    slow_down_commits(cast.other);
    produce(cast.owner, cast.topic, KEYED, 1);
    produce(cast.other, feeder.topic, TO_FIRST, 1);
    struct ticket *own = take_one(&cast);
    struct ticket *fed = take_one(&feeder);

    cast_move_until(&cast, STAGE_ARRIVED);
    client_expect(begin_hand_off_to_orders(&cast, fed, "b"));
    fleet->agreement.is_stalled = false;
    FLEET_AWAIT(fleet, inside_serves(cast.other, cast.first));
    EXPECT_EQUAL(inside_outbox_messages(cast.other), 1);
    struct errand *hand_off = begin_hand_off_to_orders(&cast, own, "c");
    EXPECT_EQUAL(inside_outbox_messages(cast.other), 1);
    client_expect(hand_off);
    expect_ready(&cast, cast.topic, 2);
}
