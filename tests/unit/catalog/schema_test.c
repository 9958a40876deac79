#include "unit/catalog/fixture.h"

#include <glib.h>

static struct catalog_change new_version(uint64_t id, const char *text)
{
    return with_schema(action_on(id, CATALOG_ALTER_TOPIC), text);
}

TEST(a_child_follows_its_parents_schema_and_keeps_it_when_detached)
{
    struct catalog *catalog = catalog_of_three();
    make(catalog, new_version(PARCELS, "true"));
    make(catalog, new_version(THIRD, "{}"));
    expect_refusal(catalog, link_change(CATALOG_ATTACH_CHILD, PARCELS, THIRD), ERROR_CONFLICT,
                   "differs");
    make(catalog, link_change(CATALOG_ATTACH_CHILD, PARCELS, OTHER));
    expect_refusal(catalog, new_version(OTHER, "{}"), ERROR_CONFLICT, "its parent");
    make(catalog, new_version(PARCELS, "{\"const\":1e400}"));
    make(catalog, link_change(CATALOG_DETACH_CHILD, PARCELS, OTHER));
    EXPECT_TEXT(schema_history_text(catalog_find_id(catalog, OTHER)->schemas, 2),
                "{\"const\":1e400}");
    catalog_destroy(catalog);
}

TEST(a_new_version_needs_the_present_base_and_room_in_the_history)
{
    struct catalog *catalog = catalog_of_three();
    struct catalog_change change = new_version(PARCELS, "true");
    change.schema.has_base_version = true;
    make(catalog, change);
    expect_refusal(catalog, change, ERROR_CONFLICT, "schema version conflict: ");
    for (int i = 1; i < SCHEMA_HISTORY_MAX_VERSIONS; i++)
        make(catalog, new_version(PARCELS, "true"));
    expect_refusal(catalog, new_version(PARCELS, "{}"), ERROR_CONFLICT, "1000");
    change.schema = (struct schema_change){.is_same = true};
    make(catalog, change);
    catalog_destroy(catalog);
}

static struct catalog_change new_child(const char *name, uint64_t id)
{
    struct catalog_change change = creation(name, id);
    change.link.other_id = PARCELS;
    return change;
}

TEST(a_child_is_created_with_a_schema_only_if_that_is_its_parents_whole_history)
{
    struct catalog *catalog = catalog_of_three();
    struct catalog_change child = with_schema(new_child("child", 20), "true");
    expect_refusal(catalog, child, ERROR_CONFLICT, "differs");
    make(catalog, new_version(PARCELS, "true"));
    make(catalog, child);
    make(catalog, new_version(PARCELS, "{}"));
    EXPECT_EQUAL(schema_history_latest(catalog_find_id(catalog, 20)->schemas), 2);
    expect_refusal(catalog, with_schema(new_child("late", 21), "true"), ERROR_CONFLICT, "differs");
    catalog_destroy(catalog);
}

TEST(childrens_copies_count_towards_the_bytes_of_schemas_until_they_are_deleted)
{
    struct catalog *catalog = catalog_of_three();
    g_autofree char *text = g_strnfill(SCHEMA_HISTORY_MAX_BYTES, '1');
    struct catalog_change fill = new_version(PARCELS, text);
    fill.schema.digest = "large";
    make(catalog, fill);
    EXPECT_EQUAL(outcome(catalog, new_version(PARCELS, "{}")), ERROR_CONFLICT);
    for (unsigned i = 1; i < CATALOG_MAX_SCHEMA_BYTES / SCHEMA_HISTORY_MAX_BYTES; i++) {
        g_autofree char *name = g_strdup_printf("child-%u", i);
        make(catalog, new_child(name, 100 + i));
    }
    EXPECT_CONTAINS(verdict_on(catalog, new_child("last", 20)).rejection.message, "256 MiB");
    EXPECT_EQUAL(outcome(catalog, new_version(OTHER, "{}")), ERROR_CONFLICT);
    make(catalog, action_on(101, CATALOG_DELETE_TOPIC));
    make(catalog, new_child("last", 20));
    catalog_destroy(catalog);
}
