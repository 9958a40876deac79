#include "unit/catalog/fixture.h"

#include <glib.h>

static struct catalog_change adding(const char *name, const char *fields)
{
    return consumer_change(CATALOG_CREATE_CONSUMER, PARCELS, name, 0, fields);
}

static struct catalog_change doing(enum catalog_action action, uint64_t id, const char *fields)
{
    return consumer_change(action, PARCELS, "", id, fields);
}

static uint64_t add(struct catalog *catalog, struct catalog_change change)
{
    struct catalog_verdict verdict = verdict_on(catalog, change);
    EXPECT(verdict.is_about_consumer);
    return verdict.consumer_id;
}

static const struct catalog_consumer *find(const struct catalog *catalog, uint64_t id)
{
    return catalog_find_consumer_id(catalog, PARCELS, id);
}

/* Without its strings. */
static struct catalog_consumer resolved(const struct catalog *catalog, uint64_t id)
{
    struct catalog_consumer copy =
        catalog_consumer_resolve(find(catalog, id), catalog_find_id(catalog, PARCELS));
    struct catalog_consumer numbers = {.settings = copy.settings,
                                       .retry.policy = copy.retry.policy};
    numbers.settings.filter = NULL;
    catalog_consumer_clear(&copy);
    return numbers;
}

TEST(consumers_are_found_by_name_and_id_and_listed_in_order)
{
    struct catalog *catalog = catalog_of_three();
    struct catalog_change change = adding("billing", "{'start':77,'filter':'a.>','paused':true}");
    change.time_ms = 123;
    EXPECT_EQUAL(add(catalog, change), 4);

    const struct catalog_consumer *billing =
        catalog_find_consumer(catalog, PARCELS, SLICE("billing"));
    EXPECT(billing == find(catalog, 4));
    EXPECT(billing->created_at_ms == 123 && billing->start_revision == 4);
    EXPECT(billing->settings.start.time_ms == 77 && billing->settings.paused);
    assert_string_equal(billing->settings.filter, "a.>");
    EXPECT_EQUAL(catalog_find_id(catalog, PARCELS)->revision, 4);

    EXPECT(catalog_next_consumer(catalog, PARCELS, SLICE("")) == billing);
    EXPECT_EQUAL(catalog_next_consumer(catalog, PARCELS, SLICE("billing"))->id,
                 DEFAULT_CONSUMER_ID);
    EXPECT(catalog_next_consumer(catalog, PARCELS, SLICE("default")) == NULL);
    EXPECT(catalog_find_consumer(catalog, OTHER, SLICE("billing")) == NULL);
    EXPECT(catalog_next_consumer(catalog, 99, SLICE("")) == NULL);
    catalog_destroy(catalog);
}

TEST(a_consumer_change_that_breaks_a_rule_is_refused)
{
    struct catalog *catalog = catalog_of_three();
    uint64_t id = add(catalog, adding("billing", "{}"));
    expect_refusal(catalog, adding("billing", "{}"), ERROR_CONSUMER_EXISTS, "already exists");
    expect_refusal(catalog, adding("default", "{}"), ERROR_CONSUMER_EXISTS, "already exists");
    expect_refusal(catalog, adding("a/b", "{}"), ERROR_INVALID, "consumer name");
    expect_refusal(catalog, adding("a", "{'filter':'>.a'}"), ERROR_INVALID, "filter");
    expect_refusal(catalog, doing(CATALOG_ALTER_CONSUMER, id, "{}"), ERROR_INVALID,
                   "nothing to change");
    expect_refusal(catalog, doing(CATALOG_ALTER_CONSUMER, id, "{'start':1}"), ERROR_INVALID,
                   "seek");
    expect_refusal(catalog,
                   doing(CATALOG_ALTER_CONSUMER, id, "{'paused':true,'max_deliveries':-1}"),
                   ERROR_INVALID, "max_deliveries");
    expect_refusal(catalog, doing(CATALOG_ALTER_CONSUMER, 0, "{'inactive_ms':5}"), ERROR_INVALID,
                   "inactive_ms");
    expect_refusal(catalog, doing(CATALOG_SEEK_CONSUMER, id, "{}"), ERROR_INVALID, "start");
    expect_refusal(catalog, doing(CATALOG_SEEK_CONSUMER, id, "{'start':-1}"), ERROR_INVALID,
                   "start");
    catalog_destroy(catalog);
}

TEST(a_late_change_cannot_touch_a_consumers_namesake)
{
    struct catalog *catalog = catalog_of_three();
    uint64_t id = add(catalog, adding("billing", "{}"));
    make(catalog, doing(CATALOG_DELETE_CONSUMER, id, "{}"));
    add(catalog, adding("billing", "{}"));
    for (enum catalog_action action = CATALOG_ALTER_CONSUMER; action <= CATALOG_DELETE_CONSUMER;
         action++)
        expect_refusal(catalog, consumer_change(action, PARCELS, "billing", id, "{'start':1}"),
                       ERROR_CONSUMER_NOT_FOUND, "billing");
    catalog_destroy(catalog);
}

TEST(only_a_seek_moves_the_start)
{
    struct catalog *catalog = catalog_of_three();
    uint64_t id = add(catalog, adding("billing", "{'filter':'a'}"));
    make(catalog, doing(CATALOG_ALTER_CONSUMER, id, "{'filter':''}"));
    EXPECT(find(catalog, id)->settings.filter == NULL);
    EXPECT_EQUAL(find(catalog, id)->start_revision, id);
    make(catalog, doing(CATALOG_SEEK_CONSUMER, id, "{'start':'latest'}"));
    EXPECT_EQUAL(find(catalog, id)->settings.start.kind, START_LATEST);
    EXPECT_EQUAL(find(catalog, id)->start_revision, catalog_revision(catalog));
    catalog_destroy(catalog);
}

TEST(a_consumer_follows_its_topic_until_it_has_its_own_values)
{
    struct catalog *catalog = catalog_of_three();
    uint64_t id = add(catalog, adding("billing", "{}"));
    make(catalog, with_retry(alteration(PARCELS, TOPIC_VISIBILITY_TIMEOUT_MS, 70),
                             "{'backoff_ms':[5],'max_deliveries':2}"));
    EXPECT_EQUAL(resolved(catalog, id).settings.visibility_timeout_ms, 70);
    EXPECT_EQUAL(resolved(catalog, id).settings.max_in_flight, 1024);
    EXPECT_EQUAL(resolved(catalog, id).retry.policy.backoff.count, 1);
    EXPECT_EQUAL(resolved(catalog, id).retry.policy.max_deliveries, 0);
    EXPECT_EQUAL(resolved(catalog, DEFAULT_CONSUMER_ID).retry.policy.max_deliveries, 2);

    make(catalog, doing(CATALOG_ALTER_CONSUMER, id, "{'visibility_timeout_ms':9,'backoff_ms':[]}"));
    EXPECT_EQUAL(resolved(catalog, id).settings.visibility_timeout_ms, 9);
    EXPECT_EQUAL(resolved(catalog, id).retry.policy.backoff.count, 0);
    make(catalog, doing(CATALOG_ALTER_CONSUMER, id, "{'visibility_timeout_ms':0}"));
    EXPECT_EQUAL(resolved(catalog, id).settings.visibility_timeout_ms, 70);
    catalog_destroy(catalog);
}

TEST(the_default_consumer_keeps_its_settings_on_the_topic_and_can_come_back)
{
    struct catalog *catalog = catalog_of_three();
    const struct catalog_topic *topic = catalog_find_id(catalog, PARCELS);
    EXPECT(
        verdict_on(catalog, doing(CATALOG_ALTER_CONSUMER, 0, "{'paused':true}")).is_about_consumer);
    struct catalog_verdict verdict =
        verdict_on(catalog, doing(CATALOG_ALTER_CONSUMER, 0,
                                  "{'max_in_flight_per_partition':5,'max_deliveries':2}"));
    EXPECT(!verdict.is_about_consumer && verdict.also_created_id == SPARE);
    EXPECT(topic->settings.values[TOPIC_MAX_IN_FLIGHT] == 5 &&
           topic->retry.policy.max_deliveries == 2);
    EXPECT(find(catalog, 0)->settings.paused && find(catalog, 0)->settings.max_in_flight == 0);

    make(catalog, doing(CATALOG_DELETE_CONSUMER, 0, "{}"));
    EXPECT(find(catalog, 0) == NULL);
    expect_refusal(catalog, adding("default", "{'inactive_ms':5}"), ERROR_INVALID, "inactive_ms");
    EXPECT_EQUAL(add(catalog, adding("default", "{'start':'latest'}")), DEFAULT_CONSUMER_ID);
    EXPECT(!find(catalog, 0)->settings.paused);
    EXPECT_EQUAL(find(catalog, 0)->start_revision, catalog_revision(catalog));
    EXPECT_EQUAL(resolved(catalog, 0).retry.policy.max_deliveries, 2);
    catalog_destroy(catalog);
}

TEST(an_ephemeral_consumer_always_expires_and_a_durable_one_only_if_asked)
{
    struct catalog *catalog = catalog_of_three();
    struct catalog_change change = adding("made-up", "{}");
    change.consumer.is_ephemeral = true;
    uint64_t id = add(catalog, change);
    EXPECT_EQUAL(find(catalog, id)->settings.inactive_ms, 30000);
    make(catalog, doing(CATALOG_ALTER_CONSUMER, id, "{'inactive_ms':5}"));
    EXPECT_EQUAL(find(catalog, id)->settings.inactive_ms, 5);
    make(catalog, doing(CATALOG_ALTER_CONSUMER, id, "{'inactive_ms':0}"));
    EXPECT_EQUAL(find(catalog, id)->settings.inactive_ms, 30000);

    struct catalog_change expiry = doing(CATALOG_DELETE_CONSUMER, id, "{}");
    expiry.consumer.has_expired = true;
    EXPECT(verdict_on(catalog, expiry).consumer_has_expired);
    expiry.consumer.id = add(catalog, adding("billing", "{}"));
    expect_refusal(catalog, expiry, ERROR_CONFLICT, "inactive_ms");
    catalog_destroy(catalog);
}

TEST(consumers_are_bounded_but_default_ones_do_not_count)
{
    struct catalog *catalog = catalog_of_three();
    for (int i = 0; i < CATALOG_MAX_CONSUMERS; i++) {
        g_autofree char *name = g_strdup_printf("reader-%d", i);
        make(catalog, consumer_change(CATALOG_CREATE_CONSUMER, OTHER, name, 0, "{}"));
    }
    EXPECT_EQUAL(outcome(catalog, adding("billing", "{}")), ERROR_INVALID);
    make(catalog, doing(CATALOG_DELETE_CONSUMER, 0, "{}"));
    EXPECT_EQUAL(outcome(catalog, adding("billing", "{}")), ERROR_INVALID);
    make(catalog, adding("default", "{}"));

    struct catalog *copy = restored_copy(catalog);
    EXPECT_EQUAL(outcome(copy, adding("billing", "{}")), ERROR_INVALID);
    make(copy, action_on(OTHER, CATALOG_DELETE_TOPIC));
    make(copy, adding("billing", "{}"));
    catalog_destroy(copy);
    catalog_destroy(catalog);
}
