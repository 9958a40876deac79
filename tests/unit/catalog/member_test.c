#include "unit/catalog/cluster_fixture.h"

static const char *name_of(const struct catalog *catalog, uint64_t id)
{
    return catalog_find_member_id(catalog, id)->name;
}

static struct catalog_change named(const char *name, struct catalog_change change)
{
    change.member.name = slice_of_string(name);
    return change;
}

static struct catalog_change forgetting(uint64_t topic_id, uint64_t member)
{
    struct catalog_change change = action_on(topic_id, CATALOG_FORGET_TOMBSTONE);
    change.proposer = member;
    return change;
}

TEST(a_lone_node_is_a_nameless_founder_that_owns_everything)
{
    struct catalog *catalog = catalog_of_three();
    const struct catalog_member *founder = catalog_next_member(catalog, 0);
    EXPECT_EQUAL(catalog_member_count(catalog), 1);
    EXPECT_EQUAL(founder->id, FOUNDER_ID);
    EXPECT_EQUAL(founder->level, CATALOG_LEVEL);
    EXPECT_EQUAL(founder->owned_partitions, 11);
    EXPECT_EQUAL(founder->owned_system_partitions, 2);
    EXPECT(catalog_find_member(catalog, SLICE("")) == NULL);
    EXPECT(!catalog_is_rebalancing(catalog));
    catalog_destroy(catalog);
}

TEST(a_join_starts_a_rebalance_and_its_repeat_does_not)
{
    struct catalog *catalog = cluster_of(1);
    struct catalog_verdict verdict = verdict_on(catalog, joining(UINT64_MAX));
    EXPECT_EQUAL(verdict.member_id, UINT64_MAX);
    EXPECT(catalog_next_member(catalog, UINT64_MAX) == NULL);
    struct catalog_change end = {.action = CATALOG_END_REBALANCE,
                                 .move.target_epoch = catalog_rebalance_epoch(catalog)};
    EXPECT(catalog_is_rebalancing(catalog));
    make(catalog, end);
    make(catalog, joining(UINT64_MAX));
    EXPECT(!catalog_is_rebalancing(catalog));

    make(catalog, joining(2));
    expect_refusal(catalog, end, ERROR_CONFLICT, "joined since");
    catalog_destroy(catalog);
}

TEST(a_wiped_node_takes_its_name_back_only_from_an_absent_member)
{
    struct catalog *catalog = cluster_of(2);
    expect_refusal(catalog, named("node-2", joining(3)), ERROR_CONFLICT, "name of its own");
    make(catalog, without(ABSENT(2), named("node-2", joining(3))));
    make(catalog, without(ABSENT(2, 3), named("node-2", joining(4))));
    assert_string_equal(name_of(catalog, 2), "node-2.lost");
    assert_string_equal(name_of(catalog, 3), "node-2.lost2");
    assert_string_equal(name_of(catalog, 4), "node-2");
    expect_refusal(catalog, announcing(CATALOG_UPDATE_MEMBER, 2), ERROR_CONFLICT, "node-2");

    g_autofree char *longest = g_strnfill(TOPIC_MAX_NAME_BYTES, 'n');
    make(catalog, named(longest, joining(5)));
    make(catalog, without(ABSENT(5), named(longest, joining(6))));
    EXPECT(member_check_name(slice_of_string(name_of(catalog, 5)), &(struct error){0}));
    catalog_destroy(catalog);
}

static struct catalog_change at_level(uint32_t level, struct catalog_change change)
{
    change.member.level = level;
    return change;
}

TEST(a_new_kind_of_change_waits_for_every_member_and_then_bars_older_releases)
{
    struct catalog *catalog = cluster_of(3);
    struct catalog_change newer = {
        .action = CATALOG_CREATE_REMOTE,
        .remote.remote = {.id = 5,
                          .name = "west",
                          .url = "https://west.example",
                          .username = "copier",
                          .limits = remote_default_limits(),
                          .password = {"sealed", "fingerprint", "key", 1}},
    };
    struct catalog_change rollback =
        at_level(CATALOG_FIRST_LEVEL, announcing(CATALOG_UPDATE_MEMBER, 3));
    make(catalog, rollback);
    expect_refusal(catalog, newer, ERROR_CONFLICT, name_of(catalog, 3));
    newer.absences = (struct absences){.ids = {3}, .count = 1};
    expect_refusal(catalog, newer, ERROR_CONFLICT, "upgrade every member first");
    EXPECT_EQUAL(catalog_level_in_use(catalog), CATALOG_FIRST_LEVEL);

    make(catalog, announcing(CATALOG_UPDATE_MEMBER, 3));
    make(catalog, newer);
    expect_refusal(catalog, rollback, ERROR_CONFLICT, "upgrade that node");
    expect_refusal(catalog, at_level(CATALOG_FIRST_LEVEL, joining(4)), ERROR_CONFLICT,
                   "upgrade that node");
    catalog_destroy(catalog);
}

TEST(a_join_that_makes_no_sense_or_is_one_too_many_is_refused)
{
    struct catalog *catalog = cluster_of(CATALOG_MAX_MEMBERS);
    struct catalog_change change = joining(100);
    expect_refusal(catalog, change, ERROR_CONFLICT, "64 members");
    expect_refusal(catalog, joining(0), ERROR_INVALID, "id");
    expect_refusal(catalog, named("a b", change), ERROR_INVALID, "node name");
    expect_refusal(catalog, named("a\xff", change), ERROR_INVALID, "node name");
    change.member.level = 0;
    expect_refusal(catalog, change, ERROR_CONFLICT, "upgrade");
    change.member.peer_address = SLICE("host\n:1");
    expect_refusal(catalog, change, ERROR_INVALID, "host:port");
    expect_refusal(catalog, announcing(CATALOG_UPDATE_MEMBER, 100), ERROR_NOT_FOUND, "member");
    catalog_destroy(catalog);
}

TEST(new_partitions_go_only_to_members_that_are_live_and_staying)
{
    struct catalog *catalog = cluster_of(4);
    make(catalog, on_member(CATALOG_DRAIN_MEMBER, 1));
    make(catalog,
         without(ABSENT(2), with_retry(topic_of_size(PARCELS, 4, 0), "{'max_deliveries':1}")));
    make(catalog, without(ABSENT(2), alteration(PARCELS, TOPIC_PARTITIONS, 6)));
    EXPECT_EQUAL(share_of(catalog, PARCELS, 3), 3);
    EXPECT_EQUAL(share_of(catalog, PARCELS, 4), 3);
    EXPECT_EQUAL(share_of(catalog, SPARE, 3) + share_of(catalog, SPARE, 4), 1);

    struct catalog_change needy[] = {
        topic_of_size(OTHER, 1, 0),
        alteration(PARCELS, TOPIC_PARTITIONS, 7),
        with_retry(action_on(PARCELS, CATALOG_ALTER_TOPIC), "{'dead_letter_topic':'new'}"),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(needy); i++) {
        needy[i].spare_id = SPARE + 1;
        expect_refusal(catalog, without(ABSENT(2, 3, 4), needy[i]), ERROR_UNAVAILABLE, "draining");
    }
    catalog_destroy(catalog);
}

TEST(a_replica_is_placed_away_from_its_parent_and_still_evenly)
{
    for (uint64_t members = 2; members <= 5; members++) {
        for (uint32_t partitions = 1; partitions <= 12; partitions++) {
            struct catalog *catalog = cluster_of(members);
            make(catalog, topic_of_size(PARCELS, partitions, 0));
            make(catalog, topic_of_size(OTHER, partitions, PARCELS));
            EXPECT_EQUAL(clashes_of(catalog, OTHER), 0);
            EXPECT(unevenness(catalog, OTHER) <= 1 && unevenness(catalog, 0) <= 1);
            make(catalog, alteration(OTHER, TOPIC_PARTITIONS, partitions + 3));
            make(catalog, alteration(PARCELS, TOPIC_PARTITIONS, partitions + 3));
            EXPECT_EQUAL(clashes_of(catalog, OTHER), 0);
            catalog_destroy(catalog);
        }
    }
}

TEST(a_drain_that_could_not_finish_safely_is_refused_with_its_obstacles)
{
    struct catalog *catalog = cluster_of(4);
    const struct absences none = {0};
    EXPECT_EQUAL(catalog_drain_obstacles(catalog, 1, &none), 0);
    EXPECT_EQUAL(catalog_drain_obstacles(catalog, 1, &ABSENT(2)), 0);
    EXPECT_EQUAL(catalog_drain_obstacles(catalog, 2, &ABSENT(2)), 0);
    EXPECT_EQUAL(catalog_drain_obstacles(catalog, 1, &ABSENT(1)), DRAIN_OWNER_DEAD);
    EXPECT_EQUAL(catalog_drain_obstacles(catalog, 1, &ABSENT(2, 3)), DRAIN_NO_HEALTHY_MAJORITY);
    EXPECT_EQUAL(catalog_drain_obstacles(catalog, 1, &ABSENT(2, 3, 4)),
                 DRAIN_NO_HEALTHY_MAJORITY | DRAIN_NO_RECEIVERS);

    make(catalog, on_member(CATALOG_DRAIN_MEMBER, 4));
    make(catalog, without(ABSENT(2, 3), on_member(CATALOG_DRAIN_MEMBER, 4)));
    EXPECT_EQUAL(catalog_drain_obstacles(catalog, 3, &none), DRAIN_BELOW_MIN_VOTERS);
    expect_refusal(catalog, on_member(CATALOG_DRAIN_MEMBER, 3), ERROR_CONFLICT, "fewer than three");
    make(catalog, on_member(CATALOG_UNDRAIN_MEMBER, 4));
    make(catalog, on_member(CATALOG_DRAIN_MEMBER, 3));
    expect_refusal(catalog, on_member(CATALOG_DRAIN_MEMBER, 9), ERROR_NOT_FOUND, "member");
    catalog_destroy(catalog);
}

TEST(a_member_is_removed_only_when_drained_and_never_comes_back)
{
    struct catalog *catalog = cluster_of(4);
    struct catalog_change removal = on_member(CATALOG_REMOVE_MEMBER, 4);
    expect_refusal(catalog, removal, ERROR_CONFLICT, "not been drained");
    make(catalog, topic_of_size(PARCELS, 4, 0));
    make(catalog, on_member(CATALOG_DRAIN_MEMBER, 4));
    make(catalog, moving(PARCELS, 3, 1));
    make(catalog, step_of(catalog, CATALOG_SWITCH_MOVE, PARCELS, 3));
    expect_refusal(catalog, removal, ERROR_CONFLICT, "not been drained");
    complete_move(catalog, PARCELS, 3);
    expect_refusal(catalog, without(ABSENT(2, 3), removal), ERROR_CONFLICT, "majority");

    assert_string_equal(verdict_on(catalog, removal).target.text, "node-4");
    struct catalog *copy = restored_copy(catalog);
    expect_refusal(copy, removal, ERROR_NOT_FOUND, "member");
    expect_refusal(copy, joining(4), ERROR_CONFLICT, "empty data folder");
    catalog_destroy(copy);
    catalog_destroy(catalog);
}

TEST(an_abandoned_members_partitions_restart_apart_from_their_twins)
{
    struct catalog *catalog = cluster_of(3);
    make(catalog, topic_of_size(PARCELS, 9, 0));
    make(catalog, topic_of_size(OTHER, 9, PARCELS));
    expect_refusal(catalog, on_member(CATALOG_ABANDON_MEMBER, 1), ERROR_CONFLICT, "is alive");
    make(catalog, abandoning(1));

    struct placement restarted = place_of(catalog, PARCELS, 0);
    EXPECT_EQUAL(restarted.epoch, catalog_revision(catalog));
    EXPECT(!restarted.came_by_move);
    EXPECT_EQUAL(place_of(catalog, AUDIT_TOPIC_ID, 0).epoch, restarted.epoch);
    EXPECT_EQUAL(place_of(catalog, PARCELS, 1).epoch, 0);
    EXPECT_EQUAL(clashes_of(catalog, OTHER), 0);
    EXPECT_EQUAL(load_of(catalog, 2), 9);
    expect_refusal(catalog, abandoning(1), ERROR_NOT_FOUND, "member");
    expect_refusal(catalog, without(ABSENT(2, 3), abandoning(2)), ERROR_UNAVAILABLE, "no live");
    catalog_destroy(catalog);
}

TEST(a_tombstone_awaits_each_that_was_a_member_at_the_delete)
{
    struct catalog *catalog = cluster_of(1);
    make(catalog, joining(5));
    make(catalog, joining(9));
    make(catalog, topic_of_size(PARCELS, 3, 0));
    make(catalog, action_on(PARCELS, CATALOG_DELETE_TOPIC));
    make(catalog, joining(3));
    make(catalog, forgetting(PARCELS, 5));
    expect_refusal(catalog, forgetting(PARCELS, 5), ERROR_NOT_FOUND, "awaits");
    make(catalog, abandoning(1));

    struct catalog *copy = restored_copy(catalog);
    for (uint64_t id = 1; id <= 9; id++)
        EXPECT_EQUAL(catalog_tombstone_awaits(copy, PARCELS, id), id == 9);
    make(copy, forgetting(PARCELS, 9));
    make(catalog, abandoning(9));
    EXPECT(!catalog_has_tombstone(copy, PARCELS) && !catalog_has_tombstone(catalog, PARCELS));
    catalog_destroy(copy);
    catalog_destroy(catalog);
}

TEST(only_an_admin_changes_members_or_moves_even_those_of_an_own_topic)
{
    struct catalog *catalog = cluster_of(2);
    make(catalog, user_change(catalog, CATALOG_CREATE_USER, "admin", "[]"));
    make(catalog, user_change(catalog, CATALOG_CREATE_USER, "ann",
                              "[{'action':'create','patterns':['*']}]"));
    make(catalog, by(catalog, "ann", topic_of_size(PARCELS, 1, 0)));
    struct catalog_change change = moving(PARCELS, 0, 2);
    for (change.action = CATALOG_ADD_MEMBER; change.action <= CATALOG_END_REBALANCE;
         change.action++)
        expect_refusal(catalog, by(catalog, "ann", change), ERROR_FORBIDDEN, "admin");
    make(catalog, by(catalog, "admin", moving(PARCELS, 0, 2)));
    catalog_destroy(catalog);
}

TEST(a_snapshot_restores_though_every_member_is_draining)
{
    struct catalog *catalog = cluster_of(4);
    make(catalog, topic_of_size(PARCELS, 4, 0));
    make(catalog, on_member(CATALOG_DRAIN_MEMBER, 4));
    for (uint64_t id = 1; id <= 3; id++)
        make(catalog, abandoning(id));
    struct catalog *copy = restored_copy(catalog);
    EXPECT(catalog_find_member_id(copy, 4)->is_draining);
    EXPECT_EQUAL(load_of(copy, 4), 4);
    catalog_destroy(copy);
    catalog_destroy(catalog);
}
