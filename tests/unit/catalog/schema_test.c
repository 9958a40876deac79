#include "unit/catalog/fixture.h"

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
