#include "unit/catalog/cluster_fixture.h"
#include "unit/steward/scripted_broker.h"

/* Member 2 has just joined the founder, which has all of parcels. */
static struct broker *open_after_join(uint32_t partitions)
{
    struct catalog *catalog = cluster_of(1);
    make(catalog, topic_of_size(PARCELS, partitions, 0));
    make(catalog, joining(2));
    return scripted_open(catalog);
}

/* Each of its members has one partition of parcels. */
static struct broker *open_with_members(uint32_t count)
{
    struct catalog *catalog = cluster_of(count);
    make(catalog, topic_of_size(PARCELS, count, 0));
    return scripted_open(catalog);
}

static void run_with_moves_ending(struct broker *broker, uint64_t duration_ms)
{
    for (uint64_t passed_ms = 0; passed_ms < duration_ms; passed_ms += 100) {
        scripted_run(broker, 100);
        for (struct partition_id id = {0}; catalog_next_move(broker->catalog, &id);)
            complete_move(broker->catalog, id.topic_id, id.index);
    }
}

static uint64_t target_of(const struct broker *broker, uint32_t index)
{
    return place_of(broker->catalog, PARCELS, index).target;
}

static bool is_member(const struct broker *broker, uint64_t id)
{
    return catalog_find_member_id(broker->catalog, id) != NULL;
}

TEST(only_the_leader_rebalances_and_it_then_falls_silent)
{
    struct broker *broker = open_after_join(12);
    broker->leader = 2;
    scripted_run(broker, MINUTE_MS);
    EXPECT_EQUAL(broker->submitted, 0);

    broker->leader = FOUNDER_ID;
    run_with_moves_ending(broker, MINUTE_MS);
    EXPECT_EQUAL(load_of(broker->catalog, 2), 6);
    EXPECT(!catalog_is_rebalancing(broker->catalog));
    EXPECT_EQUAL(broker->submitted, 7);
    scripted_close(broker);
}

TEST(an_abort_holds_for_a_while_even_across_a_change_of_leader)
{
    struct broker *broker = open_with_members(4);
    broker->leader = 2;
    make(broker->catalog, on_member(CATALOG_DRAIN_MEMBER, 4));
    make(broker->catalog, moving(PARCELS, 3, 2));
    scripted_run(broker, SECOND_MS);
    make(broker->catalog, step_of(broker->catalog, CATALOG_ABORT_MOVE, PARCELS, 3));
    broker->leader = FOUNDER_ID;
    scripted_run(broker, 29 * SECOND_MS);
    EXPECT_EQUAL(target_of(broker, 3), 0);
    scripted_run(broker, 3 * SECOND_MS);
    EXPECT(target_of(broker, 3) != 0);
    scripted_close(broker);
}

TEST(neither_moves_that_fail_at_once_nor_refusals_make_it_spin)
{
    struct broker *broker = open_after_join(100);
    for (int step = 0; step < 1000; step++) {
        scripted_run(broker, 10);
        for (struct partition_id id = {0}; catalog_next_move(broker->catalog, &id);)
            make(broker->catalog, step_of(broker->catalog, CATALOG_ABORT_MOVE, PARCELS, id.index));
    }
    assert_in_range(broker->submitted, 5, 20);

    broker->submitted = 0;
    broker->has_no_quorum = true;
    scripted_run(broker, 10 * SECOND_MS);
    assert_in_range(broker->submitted, 5, 10);
    scripted_close(broker);
}

TEST(a_move_to_a_dead_target_is_aborted_by_the_present_leaders_own_count)
{
    struct broker *broker = open_with_members(3);
    make(broker->catalog, moving(PARCELS, 0, 3));
    broker->absences = ABSENT(3);
    scripted_run(broker, 2 * MINUTE_MS);
    broker->absences = ABSENT(2);
    scripted_run(broker, SECOND_MS);
    broker->absences = ABSENT(2, 3);
    scripted_run(broker, 2 * MINUTE_MS);
    broker->leader = 0;
    scripted_run(broker, SECOND_MS);
    broker->leader = FOUNDER_ID;
    scripted_run(broker, MEMBER_DEAD_AFTER_MS + 2 * MINUTE_MS - SECOND_MS);
    EXPECT_EQUAL(target_of(broker, 0), 3);
    scripted_run(broker, 2 * SECOND_MS);
    EXPECT_EQUAL(target_of(broker, 0), 0);
    scripted_close(broker);
}

TEST(a_move_to_a_member_that_starts_draining_goes_elsewhere_at_once)
{
    struct broker *broker = open_with_members(5);
    make(broker->catalog, on_member(CATALOG_DRAIN_MEMBER, 5));
    make(broker->catalog, moving(PARCELS, 4, 4));
    scripted_run(broker, SECOND_MS);
    make(broker->catalog, on_member(CATALOG_DRAIN_MEMBER, 4));
    scripted_run(broker, 200);
    assert_in_range(target_of(broker, 4), 1, 3);
    scripted_close(broker);
}

TEST(a_drained_member_goes_only_when_it_has_nothing_left_and_no_vote)
{
    struct broker *broker = open_with_members(5);
    make(broker->catalog, on_member(CATALOG_DRAIN_MEMBER, 4));
    make(broker->catalog, on_member(CATALOG_DRAIN_MEMBER, 5));
    const struct node_status busy[] = {
        {.outbox_messages = 1}, {.produces_in_flight = 1}, {.held_partitions = 1}};
    for (size_t i = 0; i < G_N_ELEMENTS(busy); i++) {
        broker->statuses[4] = busy[i];
        run_with_moves_ending(broker, 5 * SECOND_MS);
        EXPECT(is_member(broker, 4) && !is_member(broker, 5));
    }
    broker->statuses[4] = (struct node_status){0};
    broker->voter = 4;
    scripted_run(broker, 5 * SECOND_MS);
    broker->voter = 0;
    broker->absences = ABSENT(4);
    scripted_run(broker, 5 * SECOND_MS);
    EXPECT(is_member(broker, 4));

    broker->absences.count = 0;
    scripted_run(broker, SECOND_MS);
    EXPECT(!is_member(broker, 4));
    scripted_close(broker);
}

TEST(a_leader_drains_itself_but_leaves_its_removal_to_the_next)
{
    struct broker *broker = open_with_members(4);
    make(broker->catalog, on_member(CATALOG_DRAIN_MEMBER, FOUNDER_ID));
    run_with_moves_ending(broker, 10 * SECOND_MS);
    EXPECT(is_member(broker, FOUNDER_ID));
    EXPECT(member_holds_nothing(catalog_find_member_id(broker->catalog, FOUNDER_ID)));
    scripted_close(broker);
}

TEST(it_may_be_destroyed_while_the_broker_has_its_request)
{
    struct broker *broker = open_after_join(2);
    scripted_run(broker, 250);
    EXPECT(broker->command != NULL);
    scripted_close(broker);
}
