#include "unit/catalog/fixture.h"

#include <glib.h>

static struct catalog_change patch(const char *fields)
{
    return with_retry(action_on(PARCELS, CATALOG_ALTER_TOPIC), fields);
}

static void expect_target(struct catalog *catalog, const char *fields, const char *expected)
{
    make(catalog, patch(fields));
    const char *name = catalog_find_id(catalog, PARCELS)->retry.dead_letter_topic;
    assert_string_equal(name != NULL ? name : "none", expected);
}

TEST(a_missing_dead_letter_topic_is_created_in_the_same_entry)
{
    struct catalog *catalog = catalog_create();
    struct catalog_verdict verdict =
        verdict_on(catalog, with_retry(creation("parcels", PARCELS), "{'max_deliveries':3}"));
    EXPECT_EQUAL(verdict.also_created_id, SPARE);
    const struct catalog_topic *dead = catalog_find(catalog, SLICE("parcels.dead"));
    EXPECT(dead->id == SPARE && dead->revision == 1);
    EXPECT_EQUAL(dead->settings.values[TOPIC_PARTITIONS], 1);
    EXPECT_EQUAL(dead->settings.values[TOPIC_RETENTION_POLICY], RETENTION_ACKED);
    EXPECT(catalog_find_consumer_id(catalog, SPARE, DEFAULT_CONSUMER_ID) != NULL);

    verdict = verdict_on(catalog, consumer_change(CATALOG_CREATE_CONSUMER, PARCELS, "billing", 0,
                                                  "{'max_deliveries':1}"));
    EXPECT(verdict.rejection.code == ERROR_NONE && verdict.also_created_id == 0);
    catalog_destroy(catalog);
}

TEST(the_dead_letter_topic_follows_the_other_retry_settings)
{
    struct catalog *catalog = catalog_of_three();
    expect_target(catalog, "{'backoff_ms':[1]}", "none");
    expect_target(catalog, "{'dead_letter_topic':'other'}", "other");
    expect_target(catalog, "{'max_deliveries':2}", "other");
    expect_target(catalog, "{'dead_letter_topic':''}", "parcels.dead");
    expect_target(catalog, "{'on_exhausted':'drop'}", "none");
    expect_refusal(catalog, patch("{'dead_letter_topic':'other'}"), ERROR_INVALID, "on_exhausted");
    expect_target(catalog, "{'on_exhausted':'dead_letter'}", "parcels.dead");
    expect_target(catalog, "{'max_deliveries':0}", "parcels.dead");
    expect_target(catalog, "{'dead_letter_topic':''}", "none");
    EXPECT_EQUAL(catalog_find_id(catalog, PARCELS)->retry.policy.backoff.count, 1);
    catalog_destroy(catalog);
}

TEST(a_change_whose_dead_letter_topic_cannot_be_had_leaves_nothing_behind)
{
    struct catalog *catalog = catalog_of_three();
    expect_refusal(catalog, patch("{'dead_letter_topic':'parcels'}"), ERROR_INVALID, "itself");
    expect_refusal(catalog, patch("{'dead_letter_topic':'_events'}"), ERROR_INVALID, "system");
    expect_refusal(catalog, patch("{'dead_letter_topic':'_audit'}"), ERROR_INVALID, "system");
    expect_refusal(catalog, patch("{'dead_letter_topic':'OTHER'}"), ERROR_TOPIC_NAME_COLLISION,
                   "dead_letter_topic");
    expect_refusal(catalog, with_retry(creation("new", 20), "{'dead_letter_topic':'NEW'}"),
                   ERROR_INVALID, "itself");
    expect_refusal(catalog, with_retry(creation("new", SPARE), "{'max_deliveries':1}"), ERROR_BUSY,
                   "try again");

    g_autofree char *name = g_strnfill(TOPIC_MAX_NAME_BYTES - 4, 'x');
    expect_refusal(catalog, with_retry(creation(name, 20), "{'max_deliveries':1}"), ERROR_INVALID,
                   "give a dead_letter_topic");
    make(catalog, with_retry(creation(name + 1, 20), "{'max_deliveries':1}"));
    expect_refusal(catalog,
                   with_retry(alteration(PARCELS, TOPIC_PARTITIONS, 9), "{'max_deliveries':1}"),
                   ERROR_BUSY, "taken");
    catalog_destroy(catalog);
}

TEST(a_dead_letter_topic_cannot_be_deleted_until_its_last_user_lets_go)
{
    struct catalog *catalog = catalog_of_three();
    const char *fields = "{'dead_letter_topic':'third'}";
    struct catalog_change deletion = action_on(THIRD, CATALOG_DELETE_TOPIC);
    make(catalog, consumer_change(CATALOG_CREATE_CONSUMER, PARCELS, "billing", 0, fields));
    make(catalog, consumer_change(CATALOG_CREATE_CONSUMER, OTHER, "audit", 0, fields));
    make(catalog, patch(fields));

    expect_refusal(catalog, deletion, ERROR_CONFLICT, "dead_letter_topic of the topic \"parcels\"");
    make(catalog, patch("{'on_exhausted':'drop'}"));
    expect_refusal(catalog, deletion, ERROR_CONFLICT, "\"billing\" of the topic \"parcels\"");
    make(catalog, consumer_change(CATALOG_DELETE_CONSUMER, PARCELS, "billing", 4, "{}"));
    expect_refusal(catalog, deletion, ERROR_CONFLICT, "\"audit\" of the topic \"other\"");
    make(catalog, action_on(OTHER, CATALOG_DELETE_TOPIC));
    make(catalog, deletion);
    catalog_destroy(catalog);
}
