/* These run the real libraft in a temporary folder. */
#include "catalog/catalog.h"
#include "cluster/cluster.h"
#include "store/system_disk.h"
#include "unit/test.h"

#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

/* The lowest ids belong to system topics. */
#define TOPIC_ID(number) ((number) + 1000)

/* A node whose broker is only a catalog. */
struct node {
    char *folder;
    struct cluster_options options;
    uv_loop_t loop;
    struct cluster *cluster;

    struct heard {
        struct catalog *catalog;
        uint64_t restores;
        uint64_t applies;
        uint64_t last_token; /* applied or refused */
        bool caught_up;
        struct error refusal;
        struct error failure;
    } heard;
};

static void on_restore(void *context, struct slice snapshot)
{
    struct heard *heard = context;
    struct error error;
    EXPECT(catalog_restore(heard->catalog, snapshot, &error));
    heard->restores++;
}

static void on_apply(void *context, struct slice entry)
{
    struct heard *heard = context;
    struct catalog_verdict verdict;
    struct error error;
    EXPECT(catalog_apply(heard->catalog, entry, &verdict, &error));
    heard->applies++;
    heard->last_token = verdict.token;
}

static void on_caught_up(void *context)
{
    struct heard *heard = context;
    EXPECT(!heard->caught_up);
    heard->caught_up = true;
}

static void on_refused(void *context, uint64_t token, const struct error *error)
{
    struct heard *heard = context;
    heard->last_token = token;
    heard->refusal = *error;
}

static void on_failed(void *context, const struct error *error)
{
    struct heard *heard = context;
    EXPECT_EQUAL(heard->failure.code, ERROR_NONE);
    heard->failure = *error;
}

static struct node *node_create(void)
{
    struct node *node = g_new0(struct node, 1);
    struct error error;
    node->folder = g_dir_make_tmp("dray-cluster-XXXXXX", NULL);
    EXPECT_EQUAL(uv_loop_init(&node->loop), 0);
    node->options = cluster_default_options();
    node->options.loop = &node->loop;
    node->options.disk = system_disk_open(node->folder, &error);
    node->options.data_dir = node->folder;
    node->options.node_id = "dray-0";
    return node;
}

static void node_start_unreleased(struct node *node)
{
    struct error error;
    node->heard = (struct heard){.catalog = catalog_create()};
    node->cluster = cluster_create(&node->options, &error);
    struct consensus_listener listener = {&node->heard, on_restore, on_apply,
                                          on_caught_up, on_refused, on_failed};
    struct consensus *consensus = cluster_consensus(node->cluster);
    consensus->start(consensus, &listener);
}

static void node_release(struct node *node)
{
    cluster_release(node->cluster);
    while (!node->heard.caught_up && node->heard.failure.code == ERROR_NONE)
        uv_run(&node->loop, UV_RUN_ONCE);
}

static void node_start(struct node *node)
{
    node_start_unreleased(node);
    node_release(node);
}

static void node_stop(struct node *node)
{
    cluster_destroy(node->cluster);
    uv_run(&node->loop, UV_RUN_DEFAULT);
    catalog_destroy(node->heard.catalog);
}

static int remove_one(const char *path, G_GNUC_UNUSED const struct stat *status,
                      G_GNUC_UNUSED int kind, G_GNUC_UNUSED struct FTW *place)
{
    return remove(path);
}

static void remove_tree(const char *path)
{
    EXPECT_EQUAL(nftw(path, remove_one, 4, FTW_DEPTH | FTW_PHYS), 0);
}

/* Stops it first. */
static void node_destroy(struct node *node)
{
    node_stop(node);
    EXPECT_EQUAL(uv_loop_close(&node->loop), 0);
    system_disk_close(node->options.disk);
    remove_tree(node->folder);
    g_free(node->folder);
    g_free(node);
}

static void node_propose(struct node *node, struct slice entry, uint64_t token)
{
    struct consensus *consensus = cluster_consensus(node->cluster);
    consensus->propose(consensus, entry, token);
}

/* Proposes topic-FIRST to topic-LAST all at once, and waits for the last answer. */
static void node_create_topics(struct node *node, uint64_t first, uint64_t last)
{
    for (uint64_t id = first; id <= last; id++) {
        g_autofree char *name = g_strdup_printf("topic-%" G_GUINT64_FORMAT, id);
        struct catalog_change change = {.action = CATALOG_CREATE_TOPIC,
                                        .name = slice_of_string(name),
                                        .settings = topic_default_settings(),
                                        .topic_id = TOPIC_ID(id),
                                        .token = id};
        struct buffer entry = {0};
        catalog_change_encode(&change, &entry);
        node_propose(node, buffer_slice(&entry), id);
        buffer_free(&entry);
    }
    while (node->heard.last_token != last)
        uv_run(&node->loop, UV_RUN_ONCE);
}

/* The paths in the data folder that match, in order. */
static GStrv node_glob(const struct node *node, const char *pattern)
{
    g_autofree char *full = g_build_filename(node->folder, pattern, NULL);
    glob_t found = {0};
    char *none[] = {NULL};
    GStrv paths = g_strdupv(glob(full, 0, NULL, &found) == 0 ? found.gl_pathv : none);
    globfree(&found);
    return paths;
}

static char *node_last_match(const struct node *node, const char *pattern)
{
    g_auto(GStrv) paths = node_glob(node, pattern);
    EXPECT(paths[0] != NULL);
    return g_strdup(paths[g_strv_length(paths) - 1]);
}

static void node_remove(const struct node *node, const char *pattern)
{
    g_auto(GStrv) paths = node_glob(node, pattern);
    EXPECT(paths[0] != NULL);
    for (char **path = paths; *path != NULL; path++)
        remove_tree(*path);
}

/* Turns "topic-5" into "topic-4", which only a checksum can notice. */
static void flip_a_bit_of_topic_5(const char *path)
{
    g_autofree char *bytes = NULL;
    size_t size = 0;
    EXPECT(g_file_get_contents(path, &bytes, &size, NULL));
    const char *name = memmem(bytes, size, "topic-5", strlen("topic-5"));
    EXPECT(name != NULL);
    bytes[name - bytes + (ptrdiff_t)strlen("topic-")] ^= 1;
    EXPECT(g_file_set_contents(path, bytes, (gssize)size, NULL));
}

static struct node *stopped_node_with_ten_topics(void)
{
    struct node *node = node_create();
    node_start(node);
    node_create_topics(node, 1, 10);
    node_stop(node);
    return node;
}

#define SNAPSHOTS "catalog/snapshot-*[0-9]"

static struct node *stopped_node_with_a_snapshot_of_ten_topics(void)
{
    struct node *node = stopped_node_with_ten_topics();
    node->options.snapshot_entries = 8;
    node_start(node);
    for (bool taken = false; !taken; g_usleep(1000)) {
        g_auto(GStrv) snapshots = node_glob(node, SNAPSHOTS);
        taken = snapshots[0] != NULL;
    }
    node_stop(node);
    return node;
}

/* Twice, since the first start must not tidy the damage away. */
static void expect_refusal_to_start(struct node *node, enum error_code code, const char *cause)
{
    for (int attempt = 0; attempt < 2; attempt++) {
        if (attempt > 0)
            node_stop(node);
        node_start(node);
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
    struct node *node = stopped_node_with_ten_topics();
    node_start(node);
    EXPECT_EQUAL(node->heard.applies, 10);
    node_create_topics(node, 11, 300);
    node_stop(node);

    node_start(node);
    EXPECT_EQUAL(node->heard.applies, 300);
    for (uint64_t id = 1; id <= 300; id++)
        EXPECT_EQUAL(catalog_find_id(node->heard.catalog, TOPIC_ID(id))->revision, id);
    node_destroy(node);
}

TEST(a_restart_restores_the_snapshot_and_replays_only_what_followed)
{
    struct node *node = stopped_node_with_a_snapshot_of_ten_topics();
    node_start(node);
    node_create_topics(node, 11, 12);
    node_stop(node);

    node_start(node);
    EXPECT_EQUAL(node->heard.restores, 1);
    EXPECT_EQUAL(node->heard.applies, 2);
    EXPECT_EQUAL(catalog_revision(node->heard.catalog), 12);
    EXPECT_EQUAL(catalog_find(node->heard.catalog, SLICE("topic-5"))->id, TOPIC_ID(5));
    node_destroy(node);
}

TEST(the_listener_hears_nothing_until_it_is_released)
{
    struct node *node = stopped_node_with_ten_topics();
    node_start_unreleased(node);
    uv_run(&node->loop, UV_RUN_ONCE); /* returns when the Raft thread rings */
    EXPECT_EQUAL(node->heard.applies, 0);
    node_release(node);
    EXPECT_EQUAL(node->heard.applies, 10);
    node_destroy(node);
}

TEST(a_stop_or_a_proposal_may_come_before_the_first_start_is_over)
{
    struct node *stopped = node_create();
    node_start_unreleased(stopped);
    node_destroy(stopped);

    struct node *eager = node_create();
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
        struct node *node = node_create();
        struct error error;
        node_start(node);
        node_stop(node);
        if (unwritten[i] != NULL)
            node_remove(node, unwritten[i]);
        EXPECT(disk_rename(node->options.disk, "catalog", "catalog.new", &error));

        node_start(node);
        node_create_topics(node, 1, 1);
        EXPECT_EQUAL(node->heard.applies, 1);
        node_destroy(node);
    }
}

TEST(a_flipped_bit_in_a_closed_segment_stops_the_node)
{
    struct node *node = stopped_node_with_ten_topics();
    g_autofree char *segment = node_last_match(node, "catalog/0*");
    flip_a_bit_of_topic_5(segment);
    expect_refusal_to_start(node, ERROR_CORRUPT, "checksum");
}

TEST(a_flipped_bit_in_an_open_segment_is_not_taken_for_a_torn_write)
{
    struct node *node = stopped_node_with_ten_topics();
    g_autofree char *segment = node_last_match(node, "catalog/0*");
    g_autofree char *as_after_a_crash = g_build_filename(node->folder, "catalog/open-1", NULL);
    flip_a_bit_of_topic_5(segment);
    EXPECT_EQUAL(rename(segment, as_after_a_crash), 0);
    expect_refusal_to_start(node, ERROR_CORRUPT, "but 11 were applied");
}

TEST(a_flipped_bit_in_a_snapshot_stops_the_node)
{
    struct node *node = stopped_node_with_a_snapshot_of_ten_topics();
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
        struct node *node = stopped_node_with_ten_topics();
        node_remove(node, cases[i][0]);
        expect_refusal_to_start(node, ERROR_CORRUPT, cases[i][1]);
    }
}

TEST(a_torn_note_of_what_was_applied_does_no_harm)
{
    struct node *node = stopped_node_with_ten_topics();
    g_autofree char *note = node_last_match(node, "catalog.applied");
    EXPECT(g_file_set_contents(note, "garbled by a loss of power", -1, NULL));
    node_start(node);
    EXPECT(node->heard.caught_up);
    EXPECT_EQUAL(node->heard.applies, 10);
    node_destroy(node);
}

TEST(an_entry_from_a_newer_release_stops_the_node_rather_than_being_skipped)
{
    struct node *node = node_create();
    node_start(node);
    node_propose(node, SLICE("{\"version\":2}"), 1);
    while (node->heard.failure.code == ERROR_NONE)
        uv_run(&node->loop, UV_RUN_ONCE);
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
    struct node *node = stopped_node_with_ten_topics();
    node->options.timeout_ms = 100;
    node_start(node);
    forbid_writes(true);
    node_create_topics(node, 11, 11);
    forbid_writes(false);

    EXPECT_EQUAL(node->heard.applies, 10);
    EXPECT_EQUAL(node->heard.refusal.code, ERROR_OUTCOME_UNKNOWN);
    EXPECT_CONTAINS(node->heard.refusal.message, "the change may still be applied");
    node_destroy(node);
}
