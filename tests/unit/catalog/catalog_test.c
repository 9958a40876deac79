#include "unit/catalog/fixture.h"

#include <glib.h>

TEST(a_created_topic_is_found_by_its_exact_name_and_by_its_id)
{
    struct catalog *catalog = catalog_create();
    struct catalog_change change = creation("Parcels", UINT64_MAX);
    change.time_ms = 1800000000123;
    change.token = UINT64_MAX - 1;
    struct catalog_verdict verdict = verdict_on(catalog, change);
    EXPECT_EQUAL(verdict.token, UINT64_MAX - 1);
    EXPECT_EQUAL(verdict.topic_id, UINT64_MAX);

    const struct catalog_topic *topic = catalog_find(catalog, SLICE("Parcels"));
    EXPECT(topic == catalog_find_id(catalog, UINT64_MAX));
    EXPECT_EQUAL(topic->created_at_ms, 1800000000123);
    EXPECT_EQUAL(topic->revision, 1);
    EXPECT(catalog_find(catalog, SLICE("parcels")) == NULL);
    EXPECT(catalog_find(catalog, SLICE("Parcel")) == NULL);
    EXPECT(catalog_find(catalog, SLICE("Parcels\0")) == NULL);
    EXPECT(catalog_find(catalog, (struct slice){0}) == NULL);
    catalog_destroy(catalog);
}

TEST(a_name_is_taken_in_every_letter_case_until_its_topic_is_deleted)
{
    struct catalog *catalog = catalog_create();
    make(catalog, creation("parcels", 11));

    struct catalog_verdict same = verdict_on(catalog, creation("parcels", 12));
    EXPECT_EQUAL(same.rejection.code, ERROR_TOPIC_EXISTS);
    EXPECT_CONTAINS(same.rejection.message, "topic already exists");
    struct catalog_verdict similar = verdict_on(catalog, creation("PARCELS", 12));
    EXPECT_EQUAL(similar.rejection.code, ERROR_TOPIC_NAME_COLLISION);
    EXPECT_CONTAINS(similar.rejection.message, "differs only in letter case");
    EXPECT_CONTAINS(similar.rejection.message, "\"parcels\"");
    EXPECT_EQUAL(catalog_revision(catalog), 3);

    make(catalog, action_on(11, CATALOG_DELETE_TOPIC));
    make(catalog, creation("PARCELS", 12));
    catalog_destroy(catalog);
}

TEST(an_id_that_is_in_use_or_has_a_tombstone_is_refused)
{
    struct catalog *catalog = catalog_create();
    make(catalog, creation("first", 7));
    EXPECT_EQUAL(outcome(catalog, creation("second", 7)), ERROR_BUSY);
    make(catalog, action_on(7, CATALOG_DELETE_TOPIC));
    EXPECT_EQUAL(outcome(catalog, creation("second", 7)), ERROR_BUSY);
    EXPECT_EQUAL(outcome(catalog, creation("second", 0)), ERROR_BUSY);
    catalog_destroy(catalog);
}

TEST(a_late_change_cannot_touch_a_namesake)
{
    struct catalog *catalog = catalog_create();
    make(catalog, creation("parcels", 11));
    make(catalog, action_on(11, CATALOG_DELETE_TOPIC));
    make(catalog, creation("parcels", 12));

    EXPECT_EQUAL(outcome(catalog, alteration(11, TOPIC_PARTITIONS, 9)), ERROR_TOPIC_NOT_FOUND);
    EXPECT_EQUAL(outcome(catalog, action_on(11, CATALOG_PURGE_TOPIC)), ERROR_TOPIC_NOT_FOUND);
    EXPECT_EQUAL(outcome(catalog, action_on(11, CATALOG_DELETE_TOPIC)), ERROR_TOPIC_NOT_FOUND);
    EXPECT_EQUAL(catalog_find(catalog, SLICE("parcels"))->revision, 3);
    catalog_destroy(catalog);
}

TEST(an_alteration_applies_whole_or_not_at_all_and_partitions_only_grow)
{
    struct catalog *catalog = catalog_create();
    make(catalog, creation("parcels", 11));
    EXPECT_EQUAL(outcome(catalog, action_on(11, CATALOG_ALTER_TOPIC)), ERROR_INVALID);

    struct catalog_change change = alteration(11, TOPIC_RETENTION_MS, 5000);
    change.altered |= TOPIC_BIT(TOPIC_PARTITIONS);
    const uint64_t refused[] = {0, 2, 3, TOPIC_MAX_PARTITIONS + 1};
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++) {
        change.settings.values[TOPIC_PARTITIONS] = refused[i];
        EXPECT_EQUAL(outcome(catalog, change), ERROR_INVALID);
    }
    struct topic_settings expected = topic_default_settings();
    assert_memory_equal(&catalog_find_id(catalog, 11)->settings, &expected, sizeof expected);

    change.settings.values[TOPIC_PARTITIONS] = 4;
    make(catalog, change);
    expected.values[TOPIC_PARTITIONS] = 4;
    expected.values[TOPIC_RETENTION_MS] = 5000;
    assert_memory_equal(&catalog_find_id(catalog, 11)->settings, &expected, sizeof expected);
    EXPECT_EQUAL(catalog_find_id(catalog, 11)->revision, catalog_revision(catalog));
    catalog_destroy(catalog);
}

TEST(a_purge_is_remembered_by_its_revision)
{
    struct catalog *catalog = catalog_create();
    make(catalog, creation("parcels", 11));
    make(catalog, action_on(11, CATALOG_PURGE_TOPIC));
    EXPECT_EQUAL(catalog_find_id(catalog, 11)->revision, 2);
    make(catalog, alteration(11, TOPIC_RETENTION_POLICY, RETENTION_ACKED));
    EXPECT_EQUAL(catalog_find_id(catalog, 11)->revision, 3);
    EXPECT_EQUAL(catalog_find_id(catalog, 11)->purged_revision, 2);
    catalog_destroy(catalog);
}

TEST(a_tombstone_stays_until_it_is_forgotten)
{
    struct catalog *catalog = catalog_create();
    make(catalog, creation("high", UINT64_MAX));
    make(catalog, creation("low", 5));
    EXPECT_EQUAL(outcome(catalog, action_on(5, CATALOG_FORGET_TOMBSTONE)), ERROR_NOT_FOUND);
    make(catalog, action_on(UINT64_MAX, CATALOG_DELETE_TOPIC));
    make(catalog, action_on(5, CATALOG_DELETE_TOPIC));

    EXPECT_EQUAL(catalog_next_tombstone(catalog, 0), 5);
    EXPECT_EQUAL(catalog_next_tombstone(catalog, 5), UINT64_MAX);
    EXPECT_EQUAL(catalog_next_tombstone(catalog, UINT64_MAX), 0);
    make(catalog, action_on(5, CATALOG_FORGET_TOMBSTONE));
    EXPECT(!catalog_has_tombstone(catalog, 5));
    EXPECT(catalog_has_tombstone(catalog, UINT64_MAX));
    catalog_destroy(catalog);
}

TEST(topics_are_listed_in_byte_order_from_any_starting_point)
{
    struct catalog *catalog = catalog_create();
    make(catalog, creation("ab", 11));
    make(catalog, creation("Z", 12));
    make(catalog, creation("a", 13));

    EXPECT_EQUAL(catalog_next(catalog, (struct slice){0})->id, 12);
    EXPECT_EQUAL(catalog_next(catalog, SLICE("Z"))->id, AUDIT_TOPIC_ID);
    EXPECT_EQUAL(catalog_next(catalog, SLICE(EVENTS_TOPIC_NAME))->id, 13);
    EXPECT_EQUAL(catalog_next(catalog, SLICE("a"))->id, 11);
    EXPECT_EQUAL(catalog_next(catalog, SLICE("aa"))->id, 11);
    EXPECT(catalog_next(catalog, SLICE("ab")) == NULL);
    catalog_destroy(catalog);
}

static enum error_code create_numbered(struct catalog *catalog, uint64_t id, uint64_t partitions)
{
    g_autofree char *name = g_strdup_printf("topic-%" G_GUINT64_FORMAT, id);
    struct catalog_change change = creation(name, id);
    change.settings.values[TOPIC_PARTITIONS] = partitions;
    return outcome(catalog, change);
}

TEST(partitions_are_bounded_over_all_topics_and_a_delete_makes_room)
{
    struct catalog *catalog = catalog_create();
    uint64_t id = 11;
    for (; id <= 10 + CATALOG_MAX_PARTITIONS / 100; id++)
        EXPECT_EQUAL(create_numbered(catalog, id, 100), ERROR_NONE);
    EXPECT_EQUAL(create_numbered(catalog, id, 1), ERROR_INVALID);
    EXPECT_EQUAL(outcome(catalog, alteration(11, TOPIC_PARTITIONS, 101)), ERROR_INVALID);

    make(catalog, action_on(12, CATALOG_DELETE_TOPIC));
    make(catalog, alteration(11, TOPIC_PARTITIONS, 101));
    EXPECT_EQUAL(create_numbered(catalog, id, 100), ERROR_INVALID);

    struct catalog_change with_dead_letters =
        with_retry(creation("last", id), "{'max_deliveries':1}");
    with_dead_letters.settings.values[TOPIC_PARTITIONS] = 99;
    expect_refusal(catalog, with_dead_letters, ERROR_INVALID, "100000 partitions");
    EXPECT_EQUAL(create_numbered(catalog, id, 99), ERROR_NONE);
    catalog_destroy(catalog);
}

TEST(topics_and_tombstones_are_bounded_but_a_delete_always_works)
{
    struct catalog *catalog = catalog_create();
    uint64_t id = 11;
    for (; id <= 10 + CATALOG_MAX_TOPICS; id++)
        EXPECT_EQUAL(create_numbered(catalog, id, 1), ERROR_NONE);
    EXPECT_EQUAL(create_numbered(catalog, id, 1), ERROR_INVALID);

    make(catalog, action_on(11, CATALOG_DELETE_TOPIC));
    EXPECT_EQUAL(outcome(catalog, with_retry(creation("last", id), "{'max_deliveries':1}")),
                 ERROR_INVALID);

    for (uint64_t doomed = 12; doomed <= 10 + CATALOG_MAX_TOMBSTONES; doomed++)
        make(catalog, action_on(doomed, CATALOG_DELETE_TOPIC));
    EXPECT_EQUAL(create_numbered(catalog, id, 1), ERROR_BUSY);
    make(catalog, action_on(11, CATALOG_FORGET_TOMBSTONE));
    EXPECT_EQUAL(create_numbered(catalog, id, 1), ERROR_NONE);
    catalog_destroy(catalog);
}

TEST(order_is_fixed_and_keeps_a_topic_from_gaining_partitions)
{
    struct catalog *catalog = catalog_create();
    struct catalog_change ordered = creation("parcels", PARCELS);
    ordered.settings.values[TOPIC_ORDERED] = 1;
    make(catalog, ordered);
    expect_refusal(catalog, alteration(PARCELS, TOPIC_ORDERED, 0), ERROR_INVALID,
                   "ordered is fixed");
    expect_refusal(catalog, alteration(PARCELS, TOPIC_ORDERED, 1), ERROR_INVALID,
                   "ordered is fixed");
    expect_refusal(catalog, alteration(PARCELS, TOPIC_PARTITIONS, 4), ERROR_CONFLICT, "ordered");
    make(catalog, alteration(PARCELS, TOPIC_DELAY_MS, TOPIC_MAX_DELAY_MS));
    catalog_destroy(catalog);
}

TEST(the_events_topic_is_there_from_the_start_and_stays)
{
    struct catalog *catalog = catalog_create();
    const struct catalog_topic *events = catalog_find(catalog, SLICE("_events"));
    EXPECT(events->is_system && events->id == EVENTS_TOPIC_ID && events->revision == 0);
    EXPECT_EQUAL(events->settings.values[TOPIC_PARTITIONS], 1);
    EXPECT_EQUAL(events->settings.values[TOPIC_RETENTION_MS], 30 * DAY_MS);
    EXPECT(catalog_find_consumer_id(catalog, EVENTS_TOPIC_ID, DEFAULT_CONSUMER_ID) != NULL);

    expect_refusal(catalog, action_on(EVENTS_TOPIC_ID, CATALOG_DELETE_TOPIC), ERROR_FORBIDDEN,
                   "purge");
    expect_refusal(catalog, alteration(EVENTS_TOPIC_ID, TOPIC_PARTITIONS, 2), ERROR_FORBIDDEN,
                   "partitions");
    expect_refusal(catalog, creation("_events", 11), ERROR_INVALID, "reserved");
    expect_refusal(catalog, creation("_AUDIT", 11), ERROR_INVALID, "reserved");
    expect_refusal(catalog, creation("_audit.priority", 11), ERROR_INVALID, "reserved");
    make(catalog, creation("_auditor", 11));
    make(catalog, action_on(EVENTS_TOPIC_ID, CATALOG_PURGE_TOPIC));
    make(catalog, alteration(EVENTS_TOPIC_ID, TOPIC_RETENTION_MS, 5000));

    struct catalog *copy = restored_copy(catalog);
    events = catalog_find_id(copy, EVENTS_TOPIC_ID);
    EXPECT(events->is_system);
    EXPECT_EQUAL(events->settings.values[TOPIC_RETENTION_MS], 5000);
    catalog_destroy(copy);
    catalog_destroy(catalog);
}
