#include "cluster/raft/electorate.h"
#include "unit/test.h"

#include <glib.h>

#define UP .is_member = true, .is_live = true, .has_whole_log = true
#define LEADER(...)                                                                                \
    {                                                                                              \
        .id = 1, .role = SEAT_VOTER, .is_leader = true, UP, __VA_ARGS__                            \
    }
#define VOTER(number)                                                                              \
    {                                                                                              \
        .id = (number), .role = SEAT_VOTER, UP                                                     \
    }
#define STANDBY(number)                                                                            \
    {                                                                                              \
        .id = (number), .role = SEAT_STANDBY, UP                                                   \
    }
#define SILENT(number, ...)                                                                        \
    {                                                                                              \
        .id = (number), .role = SEAT_VOTER, .is_member = true, __VA_ARGS__                         \
    }

#define EXPECT_STEP(expected_action, expected_id, ...)                                             \
    do {                                                                                           \
        const struct seat seats[] = {__VA_ARGS__};                                                 \
        struct seat_change step = electorate_plan(seats, G_N_ELEMENTS(seats), false);              \
        EXPECT_EQUAL(step.action, expected_action);                                                \
        EXPECT_EQUAL(step.id, expected_id);                                                        \
    } while (0)

TEST(a_joiner_gets_a_vote_only_once_it_is_reachable_and_has_the_whole_log)
{
    EXPECT_STEP(SEAT_ADD, 2, LEADER(), {.id = 2, .is_member = true});
    EXPECT_STEP(SEAT_MAKE_STANDBY, 2, LEADER(), {.id = 2, .role = SEAT_SPARE, .is_member = true});
    EXPECT_STEP(SEAT_KEEP, 0, LEADER(),
                {.id = 2, .role = SEAT_STANDBY, .is_member = true, .is_live = true});
    EXPECT_STEP(SEAT_KEEP, 0, LEADER(),
                {.id = 2, .role = SEAT_STANDBY, .is_member = true, .has_whole_log = true});
    EXPECT_STEP(SEAT_MAKE_VOTER, 2, LEADER(), STANDBY(2));
}

TEST(a_standby_beside_five_voters_takes_only_the_place_of_a_dead_one)
{
    EXPECT_STEP(SEAT_KEEP, 0, LEADER(), VOTER(2), VOTER(3), VOTER(4), SILENT(5, ), STANDBY(6));
    EXPECT_STEP(SEAT_MAKE_STANDBY, 5, LEADER(), VOTER(2), VOTER(3), VOTER(4),
                SILENT(5, .is_dead = true), STANDBY(6));
    EXPECT_STEP(SEAT_KEEP, 0, LEADER(), VOTER(2), SILENT(3, .is_dead = true));
}

TEST(a_draining_voter_keeps_its_vote_while_it_has_partitions_or_the_quorum_needs_it)
{
    struct seat drained = {.id = 3, .role = SEAT_VOTER, UP, .is_draining = true};
    struct seat draining = drained;
    draining.holds_partitions = true;
    EXPECT_STEP(SEAT_KEEP, 0, LEADER(), VOTER(2), draining, VOTER(4));
    EXPECT_STEP(SEAT_MAKE_STANDBY, 3, LEADER(), VOTER(2), drained, VOTER(4));
    EXPECT_STEP(SEAT_KEEP, 0, LEADER(), VOTER(2), drained, SILENT(4, ), SILENT(5, ));
}

TEST(a_server_with_no_record_is_removed_unless_the_quorum_needs_it)
{
    struct seat stray = {.id = 3, .role = SEAT_VOTER, .is_live = true};
    EXPECT_STEP(SEAT_REMOVE, 3, LEADER(), VOTER(2), stray);
    EXPECT_STEP(SEAT_KEEP, 0, LEADER(), SILENT(2, ), stray);
    EXPECT_STEP(SEAT_REMOVE, 3, LEADER(), {.id = 3, .role = SEAT_STANDBY});
}

TEST(a_leader_that_leaves_hands_over_to_a_voter_that_stays)
{
    struct seat draining = {.id = 2, .role = SEAT_VOTER, UP, .is_draining = true};
    draining.holds_partitions = true;
    EXPECT_STEP(SEAT_MAKE_LEADER, 3, LEADER(.is_draining = true), VOTER(3), draining);
    EXPECT_STEP(SEAT_KEEP, 0, LEADER(.is_draining = true), draining, SILENT(3, ));
}
