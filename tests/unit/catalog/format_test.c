#include "unit/catalog/fixture.h"

#include <glib.h>

#define NEWEST_SETTINGS                                                                            \
    "'delivery_rules':'dray','max_age_ms':0,'max_message_bytes':0,'dedupe_by_key':false"

/* What the first release writes. Every later one must read it. The entry lacks the last few
 * settings, to show that one which is newer than an entry takes its default. */
static const char stored_entry[] =
    "{'version':1,'action':'create_topic','topic_id':'5be01c9a77d2f340','time_ms':1800000000000,"
    "'token':'0000000000000001','name':'parcels','settings':{'partitions':6,'retention_ms':0,"
    "'visibility_timeout_ms':500,'max_in_flight_per_partition':7,"
    "'max_acked_ahead_per_partition':8,'retention_policy':'acked','retention_bytes':4096}}";

static const char stored_snapshot[] =
    "{'version':1,'revision':9,'tombstones':['00c4a1e07b3d9f12'],"
    "'topics':[{'id':'0000000000000002','name':'_audit','created_at_ms':0,'revision':0,"
    "'purged_revision':0,'settings':{'partitions':1,'retention_ms':0,'visibility_timeout_ms':500,"
    "'max_in_flight_per_partition':7,'max_acked_ahead_per_partition':8,"
    "'retention_policy':'acked','retention_bytes':4096,'ttl_ms':0,'dedupe_window_ms':120000,"
    "'delay_ms':0,'ordered':false," NEWEST_SETTINGS "},'consumers':[]},"
    "{'id':'0000000000000001','name':'_events','created_at_ms':0,'revision':0,"
    "'purged_revision':0,'settings':{'partitions':1,'retention_ms':0,'visibility_timeout_ms':500,"
    "'max_in_flight_per_partition':7,'max_acked_ahead_per_partition':8,"
    "'retention_policy':'acked','retention_bytes':4096,'ttl_ms':0,'dedupe_window_ms':120000,"
    "'delay_ms':0,'ordered':false," NEWEST_SETTINGS
    "},'consumers':[]},{'id':'000000000000000b','name':'late',"
    "'created_at_ms':5,'revision':5,'purged_revision':0,'settings':{'partitions':2,"
    "'retention_ms':0,'visibility_timeout_ms':500,'max_in_flight_per_partition':7,"
    "'max_acked_ahead_per_partition':8,'retention_policy':'acked','retention_bytes':4096,"
    "'ttl_ms':0,'dedupe_window_ms':120000,'delay_ms':0,'ordered':false," NEWEST_SETTINGS "},"
    "'link':{'parent_id':'5be01c9a77d2f340','epoch':5,'delay_ms':60,'offsets':[4,0],"
    "'filter':'a.>'},'consumers':[]},{'id':'5be01c9a77d2f340','name':'parcels',"
    "'created_at_ms':1800000000000,'revision':7,'purged_revision':4,'settings':{'partitions':6,"
    "'retention_ms':0,'visibility_timeout_ms':500,'max_in_flight_per_partition':7,"
    "'max_acked_ahead_per_partition':8,'retention_policy':'acked','retention_bytes':4096,"
    "'ttl_ms':0,'dedupe_window_ms':120000,'delay_ms':0,'ordered':false," NEWEST_SETTINGS "},"
    "'retry':{'max_deliveries':2,'on_exhausted':'drop'},'consumers':[{'id':6,'name':'billing',"
    "'ephemeral':true,'created_at_ms':8,'start_revision':7,'settings':{'start':'latest',"
    "'inactive_ms':30000},'retry':{'backoff_ms':[],'dead_letter_topic':'late'}},{'id':0,"
    "'name':'default','ephemeral':false,'created_at_ms':3,'start_revision':1}],"
    "'owner_id':2,'schemas':[{'digest':'d1','text':'true'}],'annex':{'tags':{'a':''}}}],'users':[{'"
    "id':2,'name':'depot',"
    "'password_hash':'secret','password_revision':3,'created_at_ms':4,'updated_at_ms':5,"
    "'grants':[{'action':'produce','patterns':['p*']}]}]}";

static const char stored_consumer_entry[] =
    "{'version':1,'action':'create_consumer','topic_id':'0000000000000001','time_ms':5,"
    "'token':'0000000000000002','retry':{'max_deliveries':3},'spare_id':'00000000000000aa',"
    "'consumer':{'name':'pager','id':0,'ephemeral':false,'expired':false,"
    "'settings':{'start':'latest'}}}";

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
    make(catalog, creation("earlier", 12));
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
        {"create_topic", "create_galaxy", ERROR_NEWER_FORMAT},
        {"'name'", "'owner':'depot','name'", ERROR_NEWER_FORMAT},
        {"'partitions'", "'sealed':true,'partitions'", ERROR_NEWER_FORMAT},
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
    EXPECT_EQUAL(catalog_revision(catalog), 0);
    EXPECT(catalog_find(catalog, SLICE("parcels")) == NULL);
    catalog_destroy(catalog);
}

TEST(a_snapshot_that_is_not_understood_fails_and_changes_nothing)
{
    const struct damage cases[] = {
        {"'version':1", "'version':2", ERROR_NEWER_FORMAT},
        {"'topics'", "'roles':[],'topics'", ERROR_NEWER_FORMAT},
        {"'name'", "'owner':'depot','name'", ERROR_NEWER_FORMAT},
        {"['00c4a1e07b3d9f12']", "{}", ERROR_CORRUPT},
        {"'00c4a1e07b3d9f12'", "12", ERROR_CORRUPT},
        {"00c4a1e07b3d9f12", "5be01c9a77d2f340", ERROR_CORRUPT},
        {"'inactive_ms'", "'idle_ms'", ERROR_NEWER_FORMAT},
        {"'drop'", "'park'", ERROR_NEWER_FORMAT},
        {"'epoch'", "'remote':1,'epoch'", ERROR_NEWER_FORMAT},
        {"'epoch':5", "'epoch':0", ERROR_CORRUPT},
        {"[4,0]", "[4,-1]", ERROR_CORRUPT},
        {"'parent_id':'5", "'parent_id':'6", ERROR_CORRUPT},
        {"'dead_letter_topic':'late'", "'dead_letter_topic':'gone'", ERROR_CORRUPT},
        {"'id':6", "'id':0", ERROR_CORRUPT},
        {"'id':6", "'id':10", ERROR_CORRUPT},
        {"'consumers':[]", "'consumers':3", ERROR_CORRUPT},
        {"_events", "events", ERROR_CORRUPT},
        {"0000000000000001','name':'_events", "0000000000000002','name':'events", ERROR_CORRUPT},
        {"'secret'", "secret", ERROR_CORRUPT},
        {"'owner_id':2", "'owner_id':10", ERROR_CORRUPT},
        {"'produce'", "'sing'", ERROR_NEWER_FORMAT},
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
        EXPECT(strstr(error.message, "secret") == NULL);
        expect_state(catalog, intact);
    }
    catalog_destroy(catalog);
}

TEST(an_entry_about_a_consumer_is_read_whole_or_not_at_all)
{
    const struct damage cases[] = {
        {"'start'", "'speed'", ERROR_NEWER_FORMAT},
        {"'latest'", "'middle'", ERROR_NEWER_FORMAT},
        {"'max_deliveries'", "'jitter'", ERROR_NEWER_FORMAT},
        {"'id':0,", "", ERROR_CORRUPT},
        {NULL, NULL, ERROR_NONE},
    };
    struct catalog *catalog = catalog_create();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *entry = json_from(stored_consumer_entry, cases[i]);
        struct catalog_verdict verdict;
        struct error error = {0};
        bool applied = catalog_apply(catalog, slice_of_string(entry), &verdict, &error);
        EXPECT_EQUAL(applied, cases[i].code == ERROR_NONE);
        EXPECT_EQUAL(error.code, cases[i].code);
    }
    EXPECT_EQUAL(catalog_find_consumer_id(catalog, EVENTS_TOPIC_ID, 1)->settings.start.kind,
                 START_LATEST);
    EXPECT_EQUAL(catalog_find(catalog, SLICE("_events.dead"))->id, 0xaa);
    catalog_destroy(catalog);
}
