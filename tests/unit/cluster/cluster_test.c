/* These run the real libraft in a temporary folder, as a cluster of one. */
#include "unit/cluster/node_fixture.h"

#include <signal.h>
#include <sys/resource.h>

static void start_and_wait(struct test_node *node)
{
    node_start(node);
    AWAIT(node, node->heard.caught_up || node->heard.failure.code != ERROR_NONE);
}

static struct test_node *stopped_node_with_ten_topics(void)
{
    struct test_node *node = node_create(NULL);
    start_and_wait(node);
    node_create_topics(node, 1, 10);
    node_stop(node);
    return node;
}

static struct test_node *stopped_node_with_a_snapshot_of_ten_topics(void)
{
    struct test_node *node = stopped_node_with_ten_topics();
    node->options.snapshot_entries = 8;
    start_and_wait(node);
    AWAIT(node, node_has_file(node, SNAPSHOTS));
    node_stop(node);
    return node;
}

/* Twice, since the first start must not tidy the damage away. */
static void expect_refusal_to_start(struct test_node *node, enum error_code code, const char *cause)
{
    for (int attempt = 0; attempt < 2; attempt++) {
        if (attempt > 0)
            node_stop(node);
        start_and_wait(node);
        EXPECT_EQUAL(node->heard.failure.code, code);
        EXPECT_CONTAINS(node->heard.failure.message, cause);
        EXPECT_CONTAINS(node->heard.failure.message, node->folder);

        node_create_topics(node, 99, 99);
        EXPECT_EQUAL(node->heard.refusal.code, ERROR_UNAVAILABLE);
        EXPECT(!node->heard.caught_up);
    }
    node_destroy(node);
}

TEST(a_restart_replays_every_entry_once_before_it_has_caught_up)
{
    struct test_node *node = stopped_node_with_ten_topics();
    start_and_wait(node);
    EXPECT_EQUAL(node->heard.applies, 10);
    node_create_topics(node, 11, 300);
    node_stop(node);

    start_and_wait(node);
    EXPECT_EQUAL(node->heard.applies, 300);
    for (uint64_t id = 1; id <= 300; id++)
        EXPECT_EQUAL(catalog_find_id(node->heard.catalog, TOPIC_ID(id))->revision, id);
    node_destroy(node);
}

TEST(a_restart_restores_the_snapshot_and_replays_only_what_followed)
{
    struct test_node *node = stopped_node_with_a_snapshot_of_ten_topics();
    start_and_wait(node);
    node_create_topics(node, 11, 12);
    node_stop(node);

    start_and_wait(node);
    EXPECT_EQUAL(node->heard.restores, 1);
    EXPECT_EQUAL(node->heard.applies, 2);
    EXPECT_EQUAL(catalog_revision(node->heard.catalog), 12);
    EXPECT_EQUAL(catalog_find(node->heard.catalog, SLICE("topic-5"))->id, TOPIC_ID(5));
    node_destroy(node);
}

TEST(the_listener_hears_nothing_until_it_is_released)
{
    struct test_node *node = stopped_node_with_ten_topics();
    node_start_unreleased(node);
    uv_run(&node->loop, UV_RUN_ONCE); /* returns when the Raft thread rings */
    EXPECT_EQUAL(node->heard.applies, 0);
    cluster_release(node->cluster);
    AWAIT(node, node->heard.caught_up);
    EXPECT_EQUAL(node->heard.applies, 10);
    node_destroy(node);
}

TEST(entries_wait_while_the_listener_has_no_room)
{
    struct test_node *node = stopped_node_with_ten_topics();
    node_start(node);
    for (uint64_t room = 3; room <= 6; room += 3) {
        node->heard.full_at_applies = room;
        AWAIT(node, node->heard.applies >= room);
        for (int turn = 0; turn < 200; turn++)
            node_turn(node);
        EXPECT_EQUAL(node->heard.applies, room);
        EXPECT(!node->heard.caught_up);
    }
    node->heard.full_at_applies = 0;
    AWAIT(node, node->heard.caught_up);
    EXPECT_EQUAL(node->heard.caught_up_at_revision, 10);
    node_destroy(node);
}

TEST(a_stop_or_a_proposal_may_come_before_the_first_start_is_over)
{
    struct test_node *stopped = node_create(NULL);
    node_start_unreleased(stopped);
    node_destroy(stopped);

    struct test_node *eager = node_create(NULL);
    node_start_unreleased(eager);
    cluster_release(eager->cluster);
    node_create_topics(eager, 1, 1);
    EXPECT_EQUAL(eager->heard.applies, 1);
    node_destroy(eager);
}

TEST(a_first_start_that_crashed_at_any_step_is_done_again)
{
    /* What had yet to be written when it crashed. */
    const char *const unwritten[] = {"catalog/*", "catalog/0*", "catalog/metadata*", NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(unwritten); i++) {
        struct test_node *node = node_create(NULL);
        struct error error;
        start_and_wait(node);
        node_stop(node);
        if (unwritten[i] != NULL)
            node_remove(node, unwritten[i]);
        EXPECT(disk_rename(node->options.disk, "catalog", "catalog.new", &error));

        start_and_wait(node);
        node_create_topics(node, 1, 1);
        EXPECT_EQUAL(node->heard.applies, 1);
        node_destroy(node);
    }
}

TEST(a_flipped_bit_in_a_closed_segment_stops_the_node)
{
    struct test_node *node = stopped_node_with_ten_topics();
    g_autofree char *segment = node_last_match(node, "catalog/0*");
    flip_a_bit_of_topic_5(segment);
    expect_refusal_to_start(node, ERROR_CORRUPT, "checksum");
}

TEST(a_flipped_bit_in_an_open_segment_is_not_taken_for_a_torn_write)
{
    struct test_node *node = stopped_node_with_ten_topics();
    g_autofree char *segment = node_last_match(node, "catalog/0*");
    g_autofree char *as_after_a_crash = g_build_filename(node->folder, "catalog/open-1", NULL);
    flip_a_bit_of_topic_5(segment);
    EXPECT_EQUAL(rename(segment, as_after_a_crash), 0);
    expect_refusal_to_start(node, ERROR_CORRUPT, "but 11 were applied");
}

TEST(a_flipped_bit_in_a_snapshot_stops_the_node)
{
    struct test_node *node = stopped_node_with_a_snapshot_of_ten_topics();
    g_autofree char *snapshot = node_last_match(node, SNAPSHOTS);
    flip_a_bit_of_topic_5(snapshot);
    expect_refusal_to_start(node, ERROR_CORRUPT, "snapshot: its checksum is wrong");
}

TEST(missing_files_are_never_taken_for_an_empty_catalog)
{
    const char *const cases[][2] = {
        {"catalog", "its folder is missing"},
        {"catalog/metadata*", "its metadata files are missing"},
        {"catalog/0*", "the start of its log is missing"},
        {"catalog/0*1-0*01", "first index should have been 1"},
        {"catalog/0*2-*", "its log ends at entry 1, but 11 were applied"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct test_node *node = stopped_node_with_ten_topics();
        node_remove(node, cases[i][0]);
        expect_refusal_to_start(node, ERROR_CORRUPT, cases[i][1]);
    }
}

TEST(a_torn_note_of_what_was_applied_does_no_harm)
{
    struct test_node *node = stopped_node_with_ten_topics();
    g_autofree char *note = node_last_match(node, "catalog.applied");
    EXPECT(g_file_set_contents(note, "garbled by a loss of power", -1, NULL));
    start_and_wait(node);
    EXPECT(node->heard.caught_up);
    EXPECT_EQUAL(node->heard.applies, 10);
    node_destroy(node);
}

TEST(an_entry_from_a_newer_release_stops_the_node_rather_than_being_skipped)
{
    struct test_node *node = node_create(NULL);
    start_and_wait(node);
    node_propose(node, SLICE("{\"version\":2}"), 1);
    AWAIT(node, node->heard.failure.code != ERROR_NONE);
    node_stop(node);
    expect_refusal_to_start(node, ERROR_NEWER_FORMAT, "upgrade");
}

/* Makes every write to a file fail, or allows them again. */
static void forbid_writes(bool forbidden)
{
    struct rlimit limit;
    EXPECT_EQUAL(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = forbidden ? 0 : limit.rlim_max;
    EXPECT(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    EXPECT_EQUAL(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

TEST(a_proposal_that_the_disk_will_not_take_is_reported_as_unknown)
{
    struct test_node *node = stopped_node_with_ten_topics();
    node->options.timeout_ms = 100;
    start_and_wait(node);
    forbid_writes(true);
    node_create_topics(node, 11, 11);
    forbid_writes(false);

    EXPECT_EQUAL(node->heard.applies, 10);
    EXPECT_EQUAL(node->heard.refusal.code, ERROR_OUTCOME_UNKNOWN);
    EXPECT_CONTAINS(node->heard.refusal.message, "the change may still be applied");
    node_destroy(node);
}
