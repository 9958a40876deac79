#include "unit/catalog/fixture.h"

#include <glib.h>

/* What the first release writes. Every later one must read it. The entry lacks the last two
 * settings, to show that one which is newer than an entry takes its default. */
static const char stored_entry[] =
    "{'version':1,'action':'create_topic','topic_id':'5be01c9a77d2f340','time_ms':1800000000000,"
    "'token':'0000000000000001','name':'parcels','settings':{'partitions':6,'retention_ms':0,"
    "'visibility_timeout_ms':500,'max_in_flight_per_partition':7,"
    "'max_acked_ahead_per_partition':8,'retention_policy':'acked','retention_bytes':4096}}";

static const char stored_snapshot[] =
    "{'version':1,'revision':9,'tombstones':['00c4a1e07b3d9f12'],'topics':[{"
    "'id':'5be01c9a77d2f340','name':'parcels','created_at_ms':1800000000000,'revision':7,"
    "'purged_revision':4,'settings':{'partitions':6,'retention_ms':0,'visibility_timeout_ms':500,"
    "'max_in_flight_per_partition':7,'max_acked_ahead_per_partition':8,"
    "'retention_policy':'acked','retention_bytes':4096,'ttl_ms':0,'dedupe_window_ms':120000}}]}";

static const struct topic_settings stored_settings = {
    {6, 0, 500, 7, 8, RETENTION_ACKED, 4096, 0, 120000}};

struct damage {
    const char *from;
    const char *to;
    enum error_code code;
};

/* The caller frees the result. */
static char *json_from(const char *text, struct damage damage)
{
    GString *edited = g_string_new(text);
    if (damage.from != NULL)
        EXPECT_EQUAL(g_string_replace(edited, damage.from, damage.to, 1), 1);
    return g_strdelimit(g_string_free(edited, FALSE), "'", '"');
}

static void expect_state(const struct catalog *catalog, const char *expected)
{
    struct buffer snapshot = {0};
    catalog_save(catalog, &snapshot);
    EXPECT_TEXT(buffer_slice(&snapshot), expected);
    buffer_free(&snapshot);
}

TEST(an_entry_of_the_first_release_is_still_read)
{
    struct catalog *catalog = catalog_create();
    g_autofree char *entry = json_from(stored_entry, (struct damage){0});
    struct catalog_verdict verdict;
    struct error error = {0};
    EXPECT(catalog_apply(catalog, slice_of_string(entry), &verdict, &error));

    const struct catalog_topic *topic = catalog_find(catalog, SLICE("parcels"));
    EXPECT_EQUAL(topic->id, 0x5be01c9a77d2f340);
    assert_memory_equal(&topic->settings, &stored_settings, sizeof stored_settings);
    catalog_destroy(catalog);
}

TEST(a_snapshot_of_the_first_release_replaces_the_whole_state)
{
    struct catalog *catalog = catalog_create();
    make(catalog, creation("earlier", 1));
    g_autofree char *snapshot = json_from(stored_snapshot, (struct damage){0});
    struct error error = {0};
    EXPECT(catalog_restore(catalog, slice_of_string(snapshot), &error));

    const struct catalog_topic *topic = catalog_find(catalog, SLICE("parcels"));
    assert_memory_equal(&topic->settings, &stored_settings, sizeof stored_settings);
    EXPECT_EQUAL(topic->purged_revision, 4);
    EXPECT(catalog_has_tombstone(catalog, 0x00c4a1e07b3d9f12));
    expect_state(catalog, snapshot);
    catalog_destroy(catalog);
}

TEST(an_entry_that_is_not_understood_fails_and_changes_nothing)
{
    const struct damage cases[] = {
        {"'version':1", "'version':2", ERROR_NEWER_FORMAT},
        {"create_topic", "create_user", ERROR_NEWER_FORMAT},
        {"'name'", "'owner':'depot','name'", ERROR_NEWER_FORMAT},
        {"'partitions'", "'ordered':true,'partitions'", ERROR_NEWER_FORMAT},
        {"'acked'", "'compacted'", ERROR_NEWER_FORMAT},
        {"'version':1,", "", ERROR_CORRUPT},
        {"'time_ms':1800000000000,", "", ERROR_CORRUPT},
        {"5be0", "5bz0", ERROR_CORRUPT},
        {"}}", "}", ERROR_CORRUPT},
        {stored_entry, "", ERROR_CORRUPT},
    };
    struct catalog *catalog = catalog_create();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *entry = json_from(stored_entry, cases[i]);
        struct catalog_verdict verdict;
        struct error error = {0};
        EXPECT(!catalog_apply(catalog, slice_of_string(entry), &verdict, &error));
        EXPECT_EQUAL(error.code, cases[i].code);
        EXPECT_CONTAINS(error.message, error.code == ERROR_CORRUPT ? "damaged" : "upgrade");
    }
    expect_state(catalog, "{\"version\":1,\"revision\":0,\"tombstones\":[],\"topics\":[]}");
    catalog_destroy(catalog);
}

TEST(a_snapshot_that_is_not_understood_fails_and_changes_nothing)
{
    const struct damage cases[] = {
        {"'version':1", "'version':2", ERROR_NEWER_FORMAT},
        {"'topics'", "'users':[],'topics'", ERROR_NEWER_FORMAT},
        {"'name'", "'owner':'depot','name'", ERROR_NEWER_FORMAT},
        {"['00c4a1e07b3d9f12']", "{}", ERROR_CORRUPT},
        {"'00c4a1e07b3d9f12'", "12", ERROR_CORRUPT},
        {"00c4a1e07b3d9f12", "5be01c9a77d2f340", ERROR_CORRUPT},
        {"parcels", "..", ERROR_CORRUPT},
        {"'partitions':6", "'partitions':0", ERROR_CORRUPT},
    };
    struct catalog *catalog = catalog_create();
    g_autofree char *intact = json_from(stored_snapshot, (struct damage){0});
    struct error error = {0};
    EXPECT(catalog_restore(catalog, slice_of_string(intact), &error));
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *snapshot = json_from(stored_snapshot, cases[i]);
        EXPECT(!catalog_restore(catalog, slice_of_string(snapshot), &error));
        EXPECT_EQUAL(error.code, cases[i].code);
        expect_state(catalog, intact);
    }
    catalog_destroy(catalog);
}

static struct catalog_change random_change(GRand *random)
{
    static const char *const names[] = {"a", "A", "b", "c", "d"};
    uint64_t id = (uint64_t)g_rand_int_range(random, 1, 9);
    enum catalog_action action = g_rand_int_range(random, 0, CATALOG_FORGET_TOMBSTONE + 1);
    if (action == CATALOG_CREATE_TOPIC)
        return creation(names[g_rand_int_range(random, 0, G_N_ELEMENTS(names))], id);
    if (action == CATALOG_ALTER_TOPIC)
        return alteration(id, TOPIC_PARTITIONS, (uint64_t)g_rand_int_range(random, 1, 9));
    return action_on(id, action);
}

TEST(a_catalog_restored_at_any_point_goes_on_like_the_original)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct catalog *original = catalog_create();
    for (int step = 0; step < 2000; step++) {
        struct catalog *copy = catalog_create();
        struct buffer snapshot = {0};
        struct error error = {0};
        catalog_save(original, &snapshot);
        EXPECT(catalog_restore(copy, buffer_slice(&snapshot), &error));

        struct catalog_change change = random_change(random);
        EXPECT_EQUAL(outcome(copy, change), outcome(original, change));
        snapshot.size = 0;
        catalog_save(original, &snapshot);
        buffer_append_byte(&snapshot, '\0');
        expect_state(copy, snapshot.data);
        buffer_free(&snapshot);
        catalog_destroy(copy);
    }
    catalog_destroy(original);
}
