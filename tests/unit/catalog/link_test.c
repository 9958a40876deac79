#include "unit/catalog/fixture.h"

#include <glib.h>

static struct catalog_change attach(uint64_t parent_id, uint64_t child_id)
{
    return link_change(CATALOG_ATTACH_CHILD, parent_id, child_id);
}

static struct catalog_change child_creation(const char *name, uint64_t id, uint64_t parent_id)
{
    struct catalog_change change = creation(name, id);
    change.link.other_id = parent_id;
    return change;
}

TEST(a_link_keeps_its_options_and_children_come_in_the_order_of_attachment)
{
    struct catalog *catalog = catalog_of_three();
    struct catalog_change change = attach(PARCELS, THIRD);
    change.link.delay_ms = TOPIC_MAX_LINK_DELAY_MS;
    change.link.filter = "a.*";
    change.link.offsets = (uint64_t[]){4, 0, 9};
    change.link.offset_count = 3;
    EXPECT_EQUAL(verdict_on(catalog, change).child_id, THIRD);
    make(catalog, attach(PARCELS, OTHER));
    EXPECT_EQUAL(catalog_next_child(catalog, PARCELS, 4)->id, OTHER);
    EXPECT(catalog_next_child(catalog, PARCELS, 5) == NULL);
    EXPECT_EQUAL(catalog_find_id(catalog, PARCELS)->revision, 5);

    struct catalog_topic child = catalog_topic_copy(catalog_next_child(catalog, PARCELS, 0));
    catalog_destroy(catalog);
    EXPECT(child.id == THIRD && child.link.parent_id == PARCELS && child.link.epoch == 4);
    EXPECT_EQUAL(child.link.delay_ms, TOPIC_MAX_LINK_DELAY_MS);
    EXPECT(child.link.offset_count == 3 && child.link.offsets[2] == 9);
    assert_string_equal(child.link.filter, "a.*");
    catalog_topic_clear(&child);
}

TEST(a_link_that_breaks_a_rule_is_refused)
{
    struct catalog *catalog = catalog_of_three();
    expect_refusal(catalog, attach(PARCELS, 0), ERROR_INVALID, "child required");
    expect_refusal(catalog, attach(PARCELS, PARCELS), ERROR_INVALID, "itself");
    expect_refusal(catalog, attach(PARCELS, 99), ERROR_TOPIC_NOT_FOUND, "child topic not found");
    expect_refusal(catalog, attach(99, OTHER), ERROR_TOPIC_NOT_FOUND, "topic not found");
    expect_refusal(catalog, attach(PARCELS, EVENTS_TOPIC_ID), ERROR_CONFLICT, "system");
    struct catalog_change change = attach(PARCELS, OTHER);
    change.link.filter = ">.a";
    expect_refusal(catalog, change, ERROR_INVALID, "filter");
    change.link.delay_ms = TOPIC_MAX_LINK_DELAY_MS + 1;
    expect_refusal(catalog, change, ERROR_INVALID, "delay_ms must be from 0 to 31536000000");

    make(catalog, attach(PARCELS, OTHER));
    expect_refusal(catalog, attach(PARCELS, OTHER), ERROR_CONFLICT,
                   "already a child of \"parcels\"");
    expect_refusal(catalog, attach(THIRD, OTHER), ERROR_CONFLICT, "already a child");
    expect_refusal(catalog, attach(OTHER, THIRD), ERROR_CONFLICT, "cannot have children");
    expect_refusal(catalog, attach(THIRD, PARCELS), ERROR_CONFLICT, "has children");
    expect_refusal(catalog, link_change(CATALOG_DETACH_CHILD, THIRD, OTHER), ERROR_NOT_FOUND,
                   "not a child");
    expect_refusal(catalog, link_change(CATALOG_DETACH_CHILD, PARCELS, 99), ERROR_TOPIC_NOT_FOUND,
                   "not found");
    make(catalog, attach(EVENTS_TOPIC_ID, THIRD));
    catalog_destroy(catalog);
}

TEST(a_create_whose_link_is_refused_leaves_no_topic)
{
    struct catalog *catalog = catalog_of_three();
    make(catalog, attach(PARCELS, OTHER));
    expect_refusal(catalog, with_retry(child_creation("new", 20, OTHER), "{'max_deliveries':1}"),
                   ERROR_CONFLICT, "is a child");
    struct catalog_change change = creation("new", 20);
    change.link.other_name = SLICE("gone");
    expect_refusal(catalog, change, ERROR_TOPIC_NOT_FOUND, "parent topic not found");
    change.link.other_name = SLICE("new");
    expect_refusal(catalog, change, ERROR_INVALID, "itself");
    change.link.other_name = SLICE("parcels");
    change.link.delay_ms = TOPIC_MAX_LINK_DELAY_MS + 1;
    expect_refusal(catalog, change, ERROR_INVALID, "fanout_delay_ms must be");

    /* With no parent there is no link in the entry, so only the check can see this. */
    struct error error = {0};
    change.link = (struct link_change){.delay_ms = 5};
    EXPECT(!catalog_check(catalog, &change, &error));
    EXPECT_CONTAINS(error.message, "fanout_delay_ms is only for a child");
    catalog_destroy(catalog);
}

TEST(a_new_child_has_as_many_partitions_as_its_parent_unless_told_otherwise)
{
    struct catalog *catalog = catalog_of_three();
    make(catalog, alteration(PARCELS, TOPIC_PARTITIONS, 7));
    EXPECT_EQUAL(verdict_on(catalog, child_creation("alike", 20, PARCELS)).former_or_new_parent_id,
                 PARCELS);
    EXPECT_EQUAL(catalog_find_id(catalog, 20)->settings.values[TOPIC_PARTITIONS], 7);
    EXPECT_EQUAL(catalog_find_id(catalog, PARCELS)->revision, catalog_revision(catalog));

    struct catalog_change change = child_creation("unlike", 21, PARCELS);
    change.altered = TOPIC_BIT(TOPIC_PARTITIONS);
    make(catalog, change);
    EXPECT_EQUAL(catalog_find_id(catalog, 21)->settings.values[TOPIC_PARTITIONS], 3);
    catalog_destroy(catalog);
}

TEST(a_link_ends_with_a_detach_or_with_either_topic)
{
    struct catalog *catalog = catalog_of_three();
    make(catalog, attach(PARCELS, OTHER));
    make(catalog, link_change(CATALOG_DETACH_CHILD, PARCELS, OTHER));
    EXPECT(catalog_next_child(catalog, PARCELS, 0) == NULL);
    make(catalog, attach(PARCELS, OTHER));
    EXPECT_EQUAL(catalog_find_id(catalog, OTHER)->link.epoch, catalog_revision(catalog));

    make(catalog, attach(PARCELS, THIRD));
    EXPECT_EQUAL(
        verdict_on(catalog, action_on(THIRD, CATALOG_DELETE_TOPIC)).former_or_new_parent_id,
        PARCELS);
    EXPECT_EQUAL(catalog_find_id(catalog, PARCELS)->revision, catalog_revision(catalog));
    make(catalog, action_on(PARCELS, CATALOG_DELETE_TOPIC));
    EXPECT_EQUAL(catalog_find_id(catalog, OTHER)->link.parent_id, 0);
    catalog_destroy(catalog);
}

TEST(a_parents_children_are_bounded)
{
    struct catalog *catalog = catalog_of_three();
    for (unsigned i = 0; i < TOPIC_MAX_CHILDREN; i++) {
        g_autofree char *name = g_strdup_printf("child-%u", i);
        make(catalog, child_creation(name, 100 + i, PARCELS));
    }
    expect_refusal(catalog, attach(PARCELS, OTHER), ERROR_CONFLICT, "108 children");
    expect_refusal(catalog, child_creation("new", 20, PARCELS), ERROR_CONFLICT, "108 children");
    make(catalog, action_on(100, CATALOG_DELETE_TOPIC));
    make(catalog, attach(PARCELS, OTHER));
    catalog_destroy(catalog);
}
