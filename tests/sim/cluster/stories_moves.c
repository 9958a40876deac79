/* Moves, and what can go wrong at each of their stages. */
#include "story.h"

enum {
    BACKLOG = 120,
};

static struct cast assemble_with_backlog(struct fleet *fleet)
{
    struct cast cast = cast_assemble(fleet, PLAIN);
    produce(cast.owner, cast.topic, TO_FIRST, BACKLOG);
    return cast;
}

static void expect_ready(const struct cast *cast, uint32_t count)
{
    await_empty_outboxes(cast->fleet);
    EXPECT_EQUAL(ack_all(cast->third, cast->topic, DEFAULT_READER), count);
}

STORY(a_move_carries_leases_counts_schedules_and_ids)
{
    struct cast cast = cast_assemble(fleet, PLAIN);
    fleet->tracker.expects_calm = true;
    produce(cast.third, cast.topic, WITH_ID, 3);
    const struct parcel *with_id = last_parcel(fleet);
    produce(cast.owner, cast.topic, (struct parcel_plan){.delay_ms = 10 * SECOND_MS}, 1);
    const struct errand *acked = client_expect(begin_poll(cast.third, cast.topic, 0, ONE));
    const struct errand *held = client_expect(begin_poll(cast.third, cast.topic, 0, ONE));
    const struct errand *nacked = client_expect(begin_poll(cast.third, cast.topic, 0, ONE));
    client_expect(begin_settle_all(cast.third, acked, SETTLE_ACK));
    client_expect(begin_settle_all(cast.third, nacked, SETTLE_NACK));

    move(cast.topic, 0, cast.other);
    EXPECT(
        client_expect(begin_repeat(cast.owner, with_id))->command.produce.messages->is_duplicate);
    EXPECT(client_expect(begin_settle_all(cast.owner, held, SETTLE_ACK))
               ->command.settle.items->settled);
    const struct errand *again = client_expect(begin_poll(cast.third, cast.topic, 0, ONE));
    client_expect(begin_settle_all(cast.third, again, SETTLE_ACK));
    EXPECT_EQUAL(delivered_at(&again->command, 0)->deliveries, 2);
    EXPECT_EQUAL(describe(cast.third, cast.topic)->scheduled, 1);
    expect_ready(&cast, 0);
}

STORY(a_parent_takes_its_childs_cursor_along)
{
    struct cast cast = cast_assemble(fleet, PLAIN);
    struct tracked_topic *child = create_topic(
        fleet, "later",
        (struct topic_plan){.partitions = 2, .parent = "orders", .link_delay_ms = 5 * SECOND_MS});
    produce(cast.owner, cast.topic, TO_FIRST, 30);
    fleet_run_ms(fleet, 6 * SECOND_MS);
    produce(cast.owner, cast.topic, TO_FIRST, 20);
    move(cast.topic, 0, cast.other);
    EXPECT_EQUAL(ack_all(cast.third, child, DEFAULT_READER), 30);
    fleet_run_ms(fleet, 6 * SECOND_MS);
    EXPECT_EQUAL(ack_all(cast.third, child, DEFAULT_READER), 20);
}

STORY(commands_that_meet_a_seal_only_wait)
{
    struct cast cast = assemble_with_backlog(fleet);
    fleet->tracker.expects_calm = true;
    const struct errand *poll = client_expect(begin_poll(cast.third, cast.topic, 0, ONE));
    cast_move_until(&cast, STAGE_ARRIVED);
    struct errand *waiting[] = {
        begin_settle_all(cast.third, poll, SETTLE_ACK),
        begin_produce(cast.owner, cast.topic, WITH_ID, 1),
        begin_produce(cast.other, cast.topic, WITH_ID, 1),
        begin_produce(cast.third, cast.topic, WITH_ID, 1),
    };
    FOR_EACH_HOST (host, fleet)
        produce(host, cast.topic, TO_FIRST, 1);
    fleet_run_ms(fleet, 200);
    for (size_t i = 0; i < G_N_ELEMENTS(waiting); i++)
        EXPECT(!waiting[i]->is_done);

    cast_await_end_of_move(&cast);
    for (size_t i = 0; i < G_N_ELEMENTS(waiting); i++)
        client_expect(waiting[i]);
    EXPECT(inside_serves(cast.other, cast.first));
    expect_ready(&cast, BACKLOG - 1 + 6);
}

/* Either may commit first. */
STORY(a_switch_that_races_an_abort_loses_no_write)
{
    struct cast cast = assemble_with_backlog(fleet);
    cast_move_until(&cast, STAGE_ARRIVED);
    network_cut(cast.owner, cast.other);
    fleet_run_ms(fleet, 5 * SECOND_MS);
    EXPECT(!inside_serves(cast.owner, cast.first) && !inside_serves(cast.other, cast.first));
    produce(cast.owner, cast.topic, TO_FIRST, 5);
    if (sim_chance(&fleet->sim, 50))
        g_queue_reverse(&fleet->agreement.in_transit);
    cast_await_end_of_move(&cast);
    reunite(fleet);
    expect_ready(&cast, BACKLOG + 5);
}

STORY(a_target_keeps_its_copy_until_it_learns_the_outcome)
{
    struct cast cast = assemble_with_backlog(fleet);
    cast_move_until(&cast, STAGE_ARRIVED);
    cast.other->follower.is_lagging = true;
    fleet->agreement.is_stalled = false;
    fleet_run_ms(fleet, MINUTE_MS);
    EXPECT(owner_of(fleet, cast.topic, 0) == cast.other);
    EXPECT(inside_holds(cast.other, cast.first) && inside_holds(cast.owner, cast.first));

    host_lose_disk(cast.owner);
    cast.other->follower.is_lagging = false;
    cast_await_end_of_move(&cast);
    expect_ready(&cast, BACKLOG);
}

STORY(the_old_copy_outlasts_a_new_owner_that_is_lost)
{
    struct cast cast = assemble_with_backlog(fleet);
    cast_move_until(&cast, STAGE_SWITCHED);
    host_lose_disk(cast.other);
    fleet_run_ms(fleet, MINUTE_MS);
    EXPECT(inside_holds(cast.owner, cast.first));
    ending_heal(fleet);
    expect_ready(&cast, BACKLOG);
}

STORY(a_new_owner_that_returns_with_less_fetches_its_copy_again)
{
    struct cast cast = assemble_with_backlog(fleet);
    host_back_up(cast.other);
    cast_move_until(&cast, STAGE_SWITCHED);
    host_restore(cast.other);
    restart(cast.other);
    cast_await_end_of_move(&cast);
    EXPECT(inside_serves(cast.other, cast.first));
    expect_ready(&cast, BACKLOG);
}

STORY(a_move_survives_a_power_loss_of_both_ends_at_every_stage)
{
    struct cast cast = assemble_with_backlog(fleet);
    for (enum move_stage stage = STAGE_COPYING; stage <= STAGE_SWITCHED; stage++) {
        move(cast.topic, 0, cast.owner);
        produce(cast.third, cast.topic, TO_FIRST, 10);
        cast_move_until(&cast, stage);
        host_lose_power(cast.owner);
        host_lose_power(cast.other);
        ending_heal(fleet);
    }
    expect_ready(&cast, BACKLOG + 40);
}

STORY(the_old_copy_goes_only_once_the_new_one_is_durable)
{
    struct cast cast = assemble_with_backlog(fleet);
    slow_down_commits(cast.other);
    cast_move_until(&cast, STAGE_COPYING);
    cast_await_end_of_move(&cast);
    host_lose_power(cast.other);
    ending_heal(fleet);
    expect_ready(&cast, BACKLOG);
}

STORY(a_copy_that_is_short_is_never_promoted)
{
    fleet->options.move_bytes_per_second = 64 * KIB;
    struct cast cast = cast_assemble(fleet, PLAIN);
    produce(cast.owner, cast.topic, (struct parcel_plan){.payload_bytes = 2000}, BACKLOG);
    cast_move_until(&cast, STAGE_COPYING);
    FLEET_AWAIT(fleet, inside_has_files(cast.other, cast.first));
    host_lose_power(cast.owner);
    fleet_run_ms(fleet, MINUTE_MS);
    EXPECT(owner_of(fleet, cast.topic, 0) == cast.owner && !inside_holds(cast.other, cast.first));
    ending_heal(fleet);
    expect_ready(&cast, BACKLOG);
}

STORY(messages_keep_their_offsets_and_their_age_in_a_move)
{
    struct cast cast = assemble_with_backlog(fleet);
    struct command browse = {.kind = COMMAND_BROWSE, .browse.max = BACKLOG};
    const struct errand *before = client_expect(client_send(cast.third, "orders", browse));
    fleet_run_ms(fleet, 5 * SECOND_MS);
    cast_move_until(&cast, STAGE_COPYING);
    while (inside_move_stage(fleet, cast.first) != STAGE_AT_REST)
        produce(cast.owner, cast.topic, TO_FIRST, 4);

    const struct errand *after = client_expect(client_send(cast.third, "orders", browse));
    EXPECT_EQUAL(delivered_count(&after->command), BACKLOG);
    for (guint i = 0; i < BACKLOG; i++)
        EXPECT_EQUAL(delivered_at(&after->command, i)->message.time_ms,
                     delivered_at(&before->command, i)->message.time_ms);
}

STORY(a_partition_that_comes_back_knows_nothing_of_its_first_stay)
{
    struct cast cast = assemble_with_backlog(fleet);
    const struct errand *old = client_expect(begin_poll(cast.third, cast.topic, 0, ONE));
    cast_move_until(&cast, STAGE_SWITCHED);
    host_kill(cast.owner); /* with its sealed copy */
    cast_await_end_of_move(&cast);
    client_expect(begin_settle_all(cast.other, old, SETTLE_NACK));
    EXPECT_EQUAL(ack_all(cast.other, cast.topic, DEFAULT_READER), BACKLOG);
    produce(cast.other, cast.topic, TO_FIRST, 7);

    restart(cast.owner);
    move(cast.topic, 0, cast.owner);
    EXPECT(!client_expect(begin_settle_all(cast.owner, old, SETTLE_ACK))
                ->command.settle.items->settled);
    produce(cast.third, cast.topic, WITH_ID, 1);
    expect_ready(&cast, 8);
}

STORY(a_target_that_dies_does_not_keep_the_source_sealed)
{
    struct cast cast = assemble_with_backlog(fleet);
    cast_move_until(&cast, STAGE_SEALED);
    host_lose_power(cast.other);
    fleet->agreement.is_stalled = false;
    FLEET_AWAIT_WITHIN(fleet, 6 * SECOND_MS, inside_serves(cast.owner, cast.first));
    expect_ready(&cast, BACKLOG);
}

STORY(a_target_with_a_full_disk_does_not_hold_up_the_source)
{
    struct cast cast = assemble_with_backlog(fleet);
    sim_disk_leave_free(&cast.other->disk, 4 * KIB);
    cast_move_until(&cast, STAGE_COPYING);
    for (int i = 0; i < 20; i++) {
        produce(cast.third, cast.topic, WITH_ID, 1);
        fleet_run_ms(fleet, 500);
    }
    EXPECT(owner_of(fleet, cast.topic, 0) == cast.owner);
}

STORY(a_partition_moves_whether_it_is_empty_or_hotter_than_the_throttle)
{
    fleet->options.move_bytes_per_second = 64 * KIB;
    struct cast cast = cast_assemble(fleet, (struct topic_plan){.keeps_until_acked = true});
    fleet->tracker.expects_calm = true;
    move(cast.topic, 0, cast.third);
    move(cast.topic, 0, cast.owner);

    struct parcel_plan heavy = {.payload_bytes = 4000};
    produce(cast.owner, cast.topic, heavy, 20);
    cast_move_until(&cast, STAGE_COPYING);
    for (int i = 0; inside_move_stage(fleet, cast.first) != STAGE_AT_REST; i++) {
        CHECK(i < 1000, "the move never catches up");
        produce(cast.owner, cast.topic, heavy, 2);
        fleet_run_ms(fleet, 50);
    }
    EXPECT(owner_of(fleet, cast.topic, 0) == cast.other);
}

STORY(a_window_has_room_again_once_its_lease_has_moved_and_ended)
{
    struct cast cast = assemble_with_backlog(fleet);
    client_open_stream(cast.owner, cast.topic, 1);
    struct consume consume = {
        .partition = ANY_PARTITION, .max = 1, .lease_ms = LEASE_MS, .wait_ms = SECOND_MS};
    const struct errand *held = client_expect(client_poll_stream(cast.owner, consume));
    cast_move_until(&cast, STAGE_SWITCHED);
    fleet->agreement.is_stalled = true; /* so that the old copy stays, with the lease in it */
    client_expect(begin_settle_all(cast.owner, held, SETTLE_ACK));
    EXPECT_EQUAL(client_expect(client_poll_stream(cast.owner, consume))->exchange.tickets->len, 1);
}
