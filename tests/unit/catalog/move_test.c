#include "catalog/move_budget.h"
#include "unit/catalog/cluster_fixture.h"

/* Partition 0 of parcels is on its way from member 1 to member 2. */
static struct catalog *catalog_in_a_move(void)
{
    struct catalog *catalog = cluster_of(4);
    make(catalog, topic_of_size(PARCELS, 4, 0));
    make(catalog, moving(PARCELS, 0, 2));
    return catalog;
}

static struct catalog_change step(const struct catalog *catalog, enum catalog_action action)
{
    return step_of(catalog, action, PARCELS, 0);
}

static void expect_at_rest(const struct catalog *catalog, uint64_t owner, uint64_t epoch)
{
    struct placement placement = place_of(catalog, PARCELS, 0);
    EXPECT_EQUAL(placement.owner, owner);
    EXPECT_EQUAL(placement.epoch, epoch);
    EXPECT(!placement_is_moving(&placement));
    EXPECT(!catalog_next_move(catalog, &(struct partition_id){0}));
}

TEST(a_move_keeps_the_old_copy_until_it_is_finished_and_leaves_the_topic_unchanged)
{
    struct catalog *catalog = catalog_in_a_move();
    uint64_t epoch = catalog_revision(catalog);
    expect_refusal(catalog, step(catalog, CATALOG_FINISH_MOVE), ERROR_CONFLICT, "not waiting");
    struct catalog_verdict verdict = verdict_on(catalog, step(catalog, CATALOG_SWITCH_MOVE));
    EXPECT_EQUAL(verdict.topic_id, PARCELS);
    assert_string_equal(verdict.target.text, "topic-11/0");
    EXPECT_EQUAL(place_of(catalog, PARCELS, 0).former_owner, 1);
    expect_refusal(catalog, moving(PARCELS, 0, 3), ERROR_CONFLICT, "already moving");

    make(catalog, step(catalog, CATALOG_FINISH_MOVE));
    expect_at_rest(catalog, 2, epoch);
    EXPECT(place_of(catalog, PARCELS, 0).came_by_move);
    EXPECT_EQUAL(catalog_find_id(catalog, PARCELS)->revision, epoch - 1);
    catalog_destroy(catalog);
}

TEST(of_a_switch_and_an_abort_only_the_first_has_any_effect)
{
    struct catalog *catalog = catalog_in_a_move();
    struct catalog_change old_switch = step(catalog, CATALOG_SWITCH_MOVE);
    struct catalog_change old_abort = step(catalog, CATALOG_ABORT_MOVE);
    make(catalog, old_abort);
    expect_refusal(catalog, old_switch, ERROR_CONFLICT, "not moving");
    expect_at_rest(catalog, 1, 0);

    make(catalog, moving(PARCELS, 0, 2));
    expect_refusal(catalog, old_switch, ERROR_CONFLICT, "in another");
    expect_refusal(catalog, old_abort, ERROR_CONFLICT, "in another");
    expect_refusal(catalog, action_on(PARCELS, CATALOG_SWITCH_MOVE), ERROR_CONFLICT, "in another");
    make(catalog, step(catalog, CATALOG_SWITCH_MOVE));
    expect_refusal(catalog, action_on(PARCELS, CATALOG_ABORT_MOVE), ERROR_CONFLICT, "its owner");
    catalog_destroy(catalog);
}

TEST(an_abort_that_names_a_target_must_name_the_right_one)
{
    struct catalog *catalog = catalog_in_a_move();
    struct catalog_change change = action_on(PARCELS, CATALOG_ABORT_MOVE);
    change.member.name = SLICE("nobody");
    expect_refusal(catalog, change, ERROR_NOT_FOUND, "member");
    change.member.id = 3;
    expect_refusal(catalog, change, ERROR_CONFLICT, "node-2");
    change.member.id = 2;
    make(catalog, change);
    catalog_destroy(catalog);
}

TEST(a_move_starts_only_between_two_live_members)
{
    struct catalog *catalog = catalog_in_a_move();
    make(catalog, on_member(CATALOG_DRAIN_MEMBER, 4));
    expect_refusal(catalog, moving(OTHER, 0, 3), ERROR_TOPIC_NOT_FOUND, "topic");
    expect_refusal(catalog, moving(PARCELS, 4, 3), ERROR_NOT_FOUND, "from 0 to 3");
    expect_refusal(catalog, moving(PARCELS, 1, 9), ERROR_NOT_FOUND, "member");
    expect_refusal(catalog, moving(PARCELS, 1, 2), ERROR_CONFLICT, "already on");
    expect_refusal(catalog, moving(PARCELS, 1, 4), ERROR_CONFLICT, "draining");
    expect_refusal(catalog, without(ABSENT(3), moving(PARCELS, 1, 3)), ERROR_CONFLICT, "reached");
    expect_refusal(catalog, without(ABSENT(2), moving(PARCELS, 1, 3)), ERROR_OWNER_DOWN, "owner");
    catalog_destroy(catalog);
}

TEST(a_copy_that_was_still_arriving_is_never_promoted)
{
    struct catalog *catalog = catalog_in_a_move();
    struct catalog_change late = step(catalog, CATALOG_SWITCH_MOVE);
    make(catalog, abandoning(1));
    expect_at_rest(catalog, 2, catalog_revision(catalog));
    EXPECT(!place_of(catalog, PARCELS, 0).came_by_move);
    expect_refusal(catalog, late, ERROR_CONFLICT, "not moving");
    catalog_destroy(catalog);
}

TEST(a_move_to_an_abandoned_member_ends)
{
    struct catalog *catalog = catalog_in_a_move();
    make(catalog, abandoning(2));
    expect_at_rest(catalog, 1, 0);
    catalog_destroy(catalog);
}

TEST(a_switched_move_keeps_whichever_copy_is_not_abandoned)
{
    struct catalog *catalog = catalog_in_a_move();
    uint64_t first_epoch = catalog_revision(catalog);
    complete_move(catalog, PARCELS, 0);
    make(catalog, moving(PARCELS, 0, 3));
    uint64_t second_epoch = catalog_revision(catalog);
    make(catalog, step(catalog, CATALOG_SWITCH_MOVE));

    struct catalog *copy = restored_copy(catalog);
    make(copy, abandoning(3));
    expect_at_rest(copy, 2, first_epoch);
    make(catalog, abandoning(2));
    expect_at_rest(catalog, 3, second_epoch);
    catalog_destroy(copy);
    catalog_destroy(catalog);
}

TEST(a_move_with_an_absent_end_spends_none_of_the_budget)
{
    struct catalog *catalog = catalog_in_a_move();
    make(catalog, moving(PARCELS, 2, 2));
    EXPECT(!move_budget_has_room(catalog, &(struct absences){0}, 2));
    EXPECT(move_budget_has_room(catalog, &(struct absences){0}, 1));
    EXPECT(move_budget_has_room(catalog, &ABSENT(3), 2));
    catalog_destroy(catalog);
}

TEST(a_snapshot_with_a_damaged_placement_or_member_is_refused)
{
    const struct {
        const char *from;
        const char *to;
        enum error_code code;
    } cases[] = {
        {"}],1,2,3]", "}],1,2,4]", ERROR_CORRUPT},
        {"}],1,2,3]", "}],1,2,-1]", ERROR_CORRUPT},
        {"}],1,2,3]", "}],1,2]", ERROR_CORRUPT},
        {"\"target\":1", "\"target\":0", ERROR_CORRUPT},
        {"\"epoch\":7", "\"epoch\":8", ERROR_CORRUPT},
        {"0000000000000004", "0000000000000003", ERROR_CORRUPT},
        {"node-4", "node-3", ERROR_CORRUPT},
        {"\"removed\":[]", "\"removed\":[\"2\"]", ERROR_CORRUPT},
        {"\"level_in_use\":1", "\"level_in_use\":99", ERROR_NEWER_FORMAT},
        {"\"draining\"", "\"zone\":1,\"draining\"", ERROR_NEWER_FORMAT},
    };
    struct catalog *catalog = catalog_in_a_move();
    struct buffer snapshot = {0};
    catalog_save(catalog, &snapshot);
    buffer_append_byte(&snapshot, '\0');
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) text = g_string_new(snapshot.data);
        EXPECT_EQUAL(g_string_replace(text, cases[i].from, cases[i].to, 1), 1);
        struct error error = {0};
        EXPECT(!catalog_restore(catalog, slice_of_string(text->str), &error));
        EXPECT_EQUAL(error.code, cases[i].code);
    }
    buffer_free(&snapshot);
    catalog_destroy(catalog);
}

TEST(a_partition_costs_a_snapshot_only_a_few_bytes)
{
    struct catalog *catalog = cluster_of(5);
    uint64_t id = PARCELS;
    for (int left = CATALOG_MAX_PARTITIONS; left > 0; left -= 100)
        make(catalog, topic_of_size(id++, 100, 0));
    make(catalog, abandoning(3));
    g_autofree char *snapshot = contents_of(catalog);
    EXPECT(strlen(snapshot) < (size_t)11 * CATALOG_MAX_PARTITIONS);
    catalog_destroy(catalog);
}
