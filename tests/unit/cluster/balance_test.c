#include "catalog/move_budget.h"
#include "cluster/balance.h"
#include "unit/catalog/cluster_fixture.h"

enum {
    SEEDS = 40,
    MAX_ROUNDS = 5000, /* far more than any of these needs */
};

static const struct absences nobody = {0};

static struct balance_plan plan_of(const struct catalog *catalog, const struct absences *absences)
{
    g_autoptr(GHashTable) resting = balance_new_partition_table();
    return balance_plan(catalog, absences, resting);
}

static void start(struct catalog *catalog, struct balance_plan plan)
{
    EXPECT_EQUAL(plan.verdict, BALANCE_MOVE);
    make(catalog, moving(plan.partition.topic_id, plan.partition.index, plan.target));
}

/* Starts every move that is planned, and ends one whenever none is. Returns how many it started. */
static uint32_t work(struct catalog *catalog, const struct absences *absences, uint32_t max_rounds)
{
    uint32_t started = 0;
    for (uint32_t round = 0; round < max_rounds; round++) {
        struct balance_plan plan = plan_of(catalog, absences);
        struct partition_id first = {0};
        if (plan.verdict == BALANCE_MOVE) {
            start(catalog, plan);
            started++;
        } else if (catalog_next_move(catalog, &first)) {
            complete_move(catalog, first.topic_id, first.index);
        } else {
            break;
        }
        uint32_t in_all = 0;
        FOR_EACH_MEMBER (member, catalog) {
            EXPECT(member->inbound_moves + member->outbound_moves <= MOVE_BUDGET_PER_MEMBER);
            in_all += member->inbound_moves;
        }
        EXPECT(in_all <= MOVE_BUDGET_IN_ALL);
    }
    return started;
}

static uint32_t settle(struct catalog *catalog)
{
    uint32_t started = work(catalog, &nobody, MAX_ROUNDS);
    EXPECT_EQUAL(plan_of(catalog, &nobody).verdict, BALANCE_SETTLED);
    make(catalog, (struct catalog_change){.action = CATALOG_END_REBALANCE});
    return started;
}

TEST(a_join_spreads_every_topic_with_the_fewest_moves)
{
    struct catalog *catalog = cluster_of(1);
    for (uint64_t id = 11; id <= 14; id++)
        make(catalog, topic_of_size(id, 15, 0));
    make(catalog, joining(2));
    make(catalog, joining(3));
    EXPECT_EQUAL(settle(catalog), 40);
    make(catalog, joining(4));
    make(catalog, joining(5));
    EXPECT_EQUAL(settle(catalog), 24);
    for (uint64_t id = 11; id <= 14; id++)
        EXPECT_EQUAL(unevenness(catalog, id), 0);
    EXPECT_EQUAL(catalog_find_member_id(catalog, 1)->owned_system_partitions, 2);
    catalog_destroy(catalog);
}

TEST(a_manual_move_is_not_undone_until_the_next_join)
{
    struct catalog *catalog = cluster_of(2);
    make(catalog, topic_of_size(PARCELS, 6, 0));
    make(catalog, moving(PARCELS, 0, 2));
    EXPECT_EQUAL(plan_of(catalog, &nobody).verdict, BALANCE_WAIT);
    EXPECT_EQUAL(settle(catalog), 0);
    make(catalog, joining(3));
    EXPECT_EQUAL(settle(catalog), 2);
    EXPECT_EQUAL(unevenness(catalog, 0), 0);
    catalog_destroy(catalog);
}

TEST(a_joiner_that_is_still_absent_keeps_its_share)
{
    struct catalog *catalog = cluster_of(1);
    make(catalog, topic_of_size(PARCELS, 9, 0));
    make(catalog, joining(2));
    make(catalog, joining(3));
    EXPECT_EQUAL(work(catalog, &ABSENT(3), MAX_ROUNDS), 3);
    EXPECT_EQUAL(plan_of(catalog, &ABSENT(3)).verdict, BALANCE_WAIT);
    EXPECT_EQUAL(settle(catalog), 3);
    catalog_destroy(catalog);
}

TEST(a_drain_takes_the_system_topics_too_and_waits_for_no_absent_member)
{
    struct catalog *catalog = cluster_of(4);
    make(catalog, topic_of_size(PARCELS, 16, 0));
    make(catalog, on_member(CATALOG_DRAIN_MEMBER, 1));
    EXPECT_EQUAL(plan_of(catalog, &ABSENT(1)).verdict, BALANCE_WAIT);
    EXPECT_EQUAL(work(catalog, &ABSENT(4), MAX_ROUNDS), 6);
    EXPECT(member_holds_nothing(catalog_find_member_id(catalog, 1)));
    EXPECT_EQUAL(load_of(catalog, 2), 6);
    EXPECT_EQUAL(load_of(catalog, 3), 6);
    catalog_destroy(catalog);
}

TEST(a_resting_partition_is_left_alone)
{
    struct catalog *catalog = cluster_of(1);
    make(catalog, topic_of_size(PARCELS, 2, 0));
    make(catalog, joining(2));
    g_autoptr(GHashTable) resting = balance_new_partition_table();
    for (uint32_t index = 0; index < 2; index++) {
        struct balance_plan plan = balance_plan(catalog, &nobody, resting);
        EXPECT_EQUAL(plan.verdict, BALANCE_MOVE);
        EXPECT_EQUAL(plan.partition.index, index);
        g_hash_table_add(resting, g_memdup2(&plan.partition, sizeof plan.partition));
    }
    EXPECT_EQUAL(balance_plan(catalog, &nobody, resting).verdict, BALANCE_WAIT);
    catalog_destroy(catalog);
}

TEST(a_replica_parts_from_its_parent_as_the_cluster_grows_and_stays_apart_as_it_shrinks)
{
    for (uint32_t partitions = 1; partitions <= 12; partitions++) {
        struct catalog *catalog = cluster_of(1);
        make(catalog, topic_of_size(PARCELS, partitions, 0));
        make(catalog, topic_of_size(OTHER, partitions, PARCELS));
        make(catalog, topic_of_size(THIRD, 5, 0));
        for (uint64_t step = 2; step <= 7; step++) {
            make(catalog, step <= 5 ? joining(step) : on_member(CATALOG_DRAIN_MEMBER, step - 5));
            settle(catalog);
            EXPECT_EQUAL(clashes_of(catalog, OTHER), 0);
            EXPECT(unevenness(catalog, 0) <= 1);
        }
        catalog_destroy(catalog);
    }
}

TEST(twins_that_share_a_node_in_an_even_cluster_are_parted_by_a_swap)
{
    struct catalog *catalog = cluster_of(3);
    make(catalog, without(ABSENT(2, 3), topic_of_size(PARCELS, 1, 0)));
    make(catalog, without(ABSENT(2, 3), topic_of_size(OTHER, 1, PARCELS)));
    make(catalog, joining(4));
    make(catalog, without(ABSENT(1), topic_of_size(THIRD, 6, 0)));
    EXPECT_EQUAL(unevenness(catalog, 0), 0);
    EXPECT_EQUAL(settle(catalog), 2);
    EXPECT_EQUAL(clashes_of(catalog, OTHER), 0);
    EXPECT_EQUAL(unevenness(catalog, 0), 0);
    catalog_destroy(catalog);
}

static uint32_t below(GRand *random, uint64_t limit)
{
    return (uint32_t)g_rand_int_range(random, 0, (gint32)limit);
}

/* Returns the id after the last. Every third topic is a replica of the one before, if asked. */
static uint64_t add_topics(struct catalog *catalog, GRand *random, bool has_replicas)
{
    uint64_t end = 12 + below(random, 10);
    uint32_t partitions = 0;
    for (uint64_t id = 11; id < end; id++) {
        bool is_replica = has_replicas && id % 3 == 0;
        partitions = is_replica ? partitions : 1 + below(random, 16);
        make(catalog, topic_of_size(id, partitions, is_replica ? id - 1 : 0));
    }
    return end;
}

TEST(any_sequence_of_joins_and_drains_ends_balanced)
{
    for (guint32 seed = 1; seed <= SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        uint64_t last_id = 1 + below(random, 4);
        struct catalog *catalog = cluster_of(last_id);
        uint64_t end = add_topics(catalog, random, true);
        make(catalog, joining(++last_id));
        for (int event = 0; event < 12; event++) {
            if (g_rand_boolean(random))
                make(catalog, joining(++last_id));
            else
                outcome(catalog, on_member(CATALOG_DRAIN_MEMBER, 1 + below(random, last_id)));
            /* Often the next comes while moves are under way. */
            if (g_rand_boolean(random) && event < 11) {
                work(catalog, &nobody, below(random, 20));
                continue;
            }
            settle(catalog);
            EXPECT(unevenness(catalog, 0) <= 1);
            FOR_EACH_MEMBER (member, catalog)
                EXPECT(!member->is_draining || member_holds_nothing(member));
            for (uint64_t id = 12; id < end; id += 3)
                EXPECT_EQUAL(clashes_of(catalog, id), 0);
        }
        catalog_destroy(catalog);
    }
}

TEST(without_replicas_only_a_joiner_gains_and_only_a_leaver_loses)
{
    for (guint32 seed = 1; seed <= SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        uint64_t joiner = 4 + below(random, 20);
        struct catalog *catalog = cluster_of(joiner - 1);
        add_topics(catalog, random, false);
        uint32_t total = 0;
        FOR_EACH_MEMBER (member, catalog)
            total += member_load(member);
        make(catalog, joining(joiner));
        EXPECT_EQUAL(settle(catalog), total / joiner);

        uint32_t owned = catalog_find_member_id(catalog, 1)->owned_partitions;
        make(catalog, on_member(CATALOG_DRAIN_MEMBER, 1));
        EXPECT_EQUAL(settle(catalog), owned);
        catalog_destroy(catalog);
    }
}
