#include "unit/catalog/cluster_fixture.h"

enum {
    SEEDS = 3,
    STEPS = 700,
    TOPICS = 6,
};

static uint32_t below(GRand *random, uint64_t limit)
{
    return (uint32_t)g_rand_int_range(random, 0, (gint32)limit);
}

static uint64_t any_member(GRand *random, const struct catalog *catalog)
{
    const struct catalog_member *member = catalog_next_member(catalog, 0);
    for (uint32_t skips = below(random, catalog_member_count(catalog)); skips > 0; skips--)
        member = catalog_next_member(catalog, member->id);
    return member->id;
}

static struct catalog_change any_step(GRand *random, const struct catalog *catalog)
{
    struct partition_id id = {AUDIT_TOPIC_ID, 0};
    for (struct partition_id next = {0}; catalog_next_move(catalog, &next);) {
        id = next;
        if (g_rand_boolean(random))
            break;
    }
    return step_of(catalog, CATALOG_ABORT_MOVE + below(random, 3), id.topic_id, id.index);
}

static struct catalog_change any_change(GRand *random, const struct catalog *catalog)
{
    uint64_t topic_id = PARCELS + below(random, TOPICS);
    uint64_t member = any_member(random, catalog);
    switch (below(random, 16)) {
    case 0:
        return joining(catalog_member_count(catalog) < 7 ? g_rand_int(random) : member);
    case 1:
        return on_member(CATALOG_DRAIN_MEMBER + below(random, 3), member);
    case 2:
        return below(random, 3) == 0 ? abandoning(member)
                                     : on_member(CATALOG_REMOVE_MEMBER, member);
    case 3:
    case 4:
        return topic_of_size(topic_id, 2 + below(random, 2), g_rand_boolean(random) ? PARCELS : 0);
    case 5:
        return g_rand_boolean(random) ? action_on(topic_id, CATALOG_DELETE_TOPIC)
                                      : alteration(topic_id, TOPIC_PARTITIONS, below(random, 6));
    case 6:
    case 7:
    case 8:
        return (struct catalog_change){.action = CATALOG_FORGET_TOMBSTONE,
                                       .topic_id = catalog_next_tombstone(catalog, 0),
                                       .proposer = member};
    case 9:
    case 10:
    case 11:
        return moving(below(random, 8) == 0 ? EVENTS_TOPIC_ID : topic_id, below(random, 3), member);
    default:
        return any_step(random, catalog);
    }
}

static void expect_counts_are_right(const struct catalog *catalog)
{
    uint32_t moves = 0;
    uint32_t unowned = 0;
    FOR_EACH_MEMBER (member, catalog) {
        struct catalog_member counted = {0};
        uint32_t partitions = 0;
        for (const struct catalog_topic *topic = catalog_next(catalog, SLICE("")); topic != NULL;
             topic = catalog_next(catalog, slice_of_string(topic->name))) {
            for (uint32_t i = 0; i < topic_partition_count(topic); i++, partitions++) {
                const struct placement *place = &topic->placements[i];
                bool owns = place->owner == member->id;
                counted.owned_partitions += owns;
                counted.owned_system_partitions += owns && topic->is_system;
                counted.outbound_moves +=
                    (owns && place->target != 0) || place->former_owner == member->id;
                counted.inbound_moves +=
                    (owns && place->former_owner != 0) || place->target == member->id;
            }
        }
        EXPECT_EQUAL(member->owned_partitions, counted.owned_partitions);
        EXPECT_EQUAL(member->owned_system_partitions, counted.owned_system_partitions);
        EXPECT_EQUAL(member->outbound_moves, counted.outbound_moves);
        EXPECT_EQUAL(member->inbound_moves, counted.inbound_moves);
        moves += counted.inbound_moves;
        unowned +=
            (member == catalog_next_member(catalog, 0) ? partitions : 0) - counted.owned_partitions;
    }
    for (struct partition_id id = {0}; catalog_next_move(catalog, &id); moves--)
        EXPECT(placement_is_moving(catalog_find_placement(catalog, id)));
    EXPECT_EQUAL(moves, 0);
    EXPECT_EQUAL(unowned, 0);
}

/* The copy goes through a snapshot before each change, and gets each change twice. */
TEST(any_history_keeps_the_counts_and_survives_snapshots_and_repeats)
{
    bool was_made[CATALOG_END_REBALANCE] = {0};
    for (guint32 seed = 1; seed <= SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        struct catalog *catalog = cluster_of(seed + 2);
        for (int step = 0; step < STEPS; step++) {
            struct catalog_change change = any_change(random, catalog);
            if (change.absences.count == 0 && below(random, 5) == 0)
                change.absences = ABSENT(any_member(random, catalog));
            struct catalog *copy = restored_copy(catalog);
            enum error_code code = outcome(catalog, change);
            was_made[change.action] |= code == ERROR_NONE;
            EXPECT_EQUAL(outcome(copy, change), code);
            outcome(copy, change);

            g_autofree char *once = contents_of(catalog);
            g_autofree char *twice = contents_of(copy);
            assert_string_equal(once, twice);
            expect_counts_are_right(catalog);
            expect_counts_are_right(copy);
            catalog_destroy(copy);
        }
        catalog_destroy(catalog);
    }
    for (int action = CATALOG_DRAIN_MEMBER; action <= CATALOG_FINISH_MOVE; action++)
        EXPECT(was_made[action]);
}

TEST(any_run_of_creates_leaves_the_members_and_each_topic_even)
{
    for (guint32 seed = 1; seed <= 20; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        struct catalog *catalog = cluster_of(1 + below(random, 9));
        for (uint64_t id = PARCELS; id < PARCELS + 30; id++) {
            make(catalog, topic_of_size(id, 1 + below(random, 20), 0));
            EXPECT(unevenness(catalog, id) <= 1);
            EXPECT(unevenness(catalog, 0) <= 1);
        }
        catalog_destroy(catalog);
    }
}
