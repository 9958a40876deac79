#include "unit/catalog/fixture.h"

#include <glib.h>

#define ADMIN "[{'action':'admin'}]"
#define WORKER "[{'action':'consume','patterns':['p*']},{'action':'create','patterns':['mine']}]"

static struct catalog *staffed(void)
{
    struct catalog *catalog = catalog_of_three();
    make(catalog, user_change(catalog, CATALOG_CREATE_USER, "admin", "[]"));
    make(catalog, by(catalog, "admin", user_change(catalog, CATALOG_CREATE_USER, "boss", ADMIN)));
    make(catalog, by(catalog, "boss", user_change(catalog, CATALOG_CREATE_USER, "ann", WORKER)));
    return catalog;
}

static void expect_forbidden(struct catalog *catalog, const char *caller,
                             struct catalog_change change, const char *advice)
{
    expect_refusal(catalog, by(catalog, caller, change), ERROR_FORBIDDEN, advice);
}

static bool may(const struct catalog *catalog, enum access access, const char *topic)
{
    return access_check(catalog, logged_in(catalog, "ann"), access, slice_of_string(topic),
                        SLICE(""), &(struct error){0});
}

TEST(root_and_ones_own_user_are_guarded_even_from_admins)
{
    const struct {
        const char *caller;
        enum catalog_action action;
        const char *user;
        const char *advice;
    } cases[] = {
        {"boss", CATALOG_SET_PASSWORD, "admin", "only the root"},
        {"boss", CATALOG_CREATE_USER, "new", "may grant admin"},
        {"boss", CATALOG_SET_GRANTS, "ann", "may grant admin"},
        {"boss", CATALOG_SET_GRANTS, "boss", "your own"},
        {"boss", CATALOG_DELETE_USER, "boss", "your own"},
        {"boss", CATALOG_DELETE_USER, "admin", "nobody"},
        {"admin", CATALOG_SET_GRANTS, "admin", "nobody"},
        {"ann", CATALOG_SET_PASSWORD, "boss", "admin grant"},
        {"ann", CATALOG_DELETE_USER, "missing", "admin grant"},
    };
    struct catalog *catalog = staffed();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        expect_forbidden(catalog, cases[i].caller,
                         user_change(catalog, cases[i].action, cases[i].user, ADMIN),
                         cases[i].advice);
    make(catalog, by(catalog, "admin", user_change(catalog, CATALOG_SET_PASSWORD, "admin", "[]")));
    catalog_destroy(catalog);
}

TEST(a_password_change_that_races_a_revocation_leaves_the_grant_revoked)
{
    struct catalog *catalog = staffed();
    struct catalog_change late =
        by(catalog, "ann", user_change(catalog, CATALOG_SET_PASSWORD, "ann", WORKER));
    EXPECT(may(catalog, ACCESS_CONSUME, "parcels"));
    make(catalog, user_change(catalog, CATALOG_SET_GRANTS, "ann", "[]"));
    make(catalog, late);
    EXPECT(!may(catalog, ACCESS_CONSUME, "parcels"));

    struct catalog_verdict verdict = verdict_on(catalog, late);
    EXPECT_EQUAL(verdict.rejection.code, ERROR_UNAUTHENTICATED);
    EXPECT_EQUAL(verdict.action, CATALOG_SET_PASSWORD);
    assert_string_equal(verdict.caller.text, "ann");
    assert_string_equal(verdict.target.text, "ann");
    catalog_destroy(catalog);
}

TEST(a_pattern_is_a_name_or_a_prefix_and_never_reaches_a_system_topic)
{
    struct catalog *catalog = staffed();
    make(catalog, user_change(catalog, CATALOG_SET_GRANTS, "ann",
                              "[{'action':'produce','patterns':['a-b','a-*','c','_*','q:*']}]"));
    EXPECT(may(catalog, ACCESS_PRODUCE, "a-") && may(catalog, ACCESS_PRODUCE, "a-z") &&
           may(catalog, ACCESS_PRODUCE, "c"));
    const char *const refused[] = {"a", "A-b", "cc", "_audit", "_events", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        EXPECT(!may(catalog, ACCESS_PRODUCE, refused[i]));
    catalog_destroy(catalog);
}

TEST(a_malformed_grant_is_refused)
{
    const char *const lists[] = {"{}",
                                 "[{}]",
                                 "[{'action':'produce'}]",
                                 "[{'action':'admin','x':1}]",
                                 "[{'action':'admin','patterns':['a']}]",
                                 "[{'action':'create','patterns':['a*b']}]",
                                 "[{'action':'create','patterns':['']}]"};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        json_auto_t *list = parse(lists[i]);
        struct grants *grants = NULL;
        EXPECT(!grants_read(list, &grants, &(struct error){0}));
    }
}

TEST(an_owner_manages_a_topic_and_a_namesake_does_not)
{
    struct catalog *catalog = staffed();
    expect_forbidden(catalog, "ann", creation("yours", 20), "create grant");
    make(catalog, by(catalog, "ann", creation("mine", 20)));
    EXPECT(may(catalog, ACCESS_MANAGE, "mine") && !may(catalog, ACCESS_PRODUCE, "mine"));
    expect_forbidden(catalog, "ann", action_on(PARCELS, CATALOG_DELETE_TOPIC), "does not own");
    expect_forbidden(catalog, "ann", link_change(CATALOG_ATTACH_CHILD, 20, OTHER), "does not own");
    make(catalog, link_change(CATALOG_ATTACH_CHILD, OTHER, 20));
    make(catalog, by(catalog, "ann", link_change(CATALOG_DETACH_CHILD, OTHER, 20)));
    struct catalog_change alter = action_on(20, CATALOG_ALTER_TOPIC);
    expect_forbidden(catalog, "ann", with_retry(alter, "{'max_deliveries':1}"), "create grant");
    expect_forbidden(catalog, "ann", with_retry(alter, "{'dead_letter_topic':'other'}"),
                     "produce grant");

    make(catalog, user_change(catalog, CATALOG_DELETE_USER, "ann", "[]"));
    make(catalog, user_change(catalog, CATALOG_CREATE_USER, "ann", WORKER));
    EXPECT(!may(catalog, ACCESS_MANAGE, "mine"));
    catalog_destroy(catalog);
}

TEST(a_creator_manages_a_consumer_while_it_may_consume_but_never_the_topic)
{
    struct catalog *catalog = staffed();
    make(catalog,
         by(catalog, "ann", consumer_change(CATALOG_CREATE_CONSUMER, PARCELS, "x", 0, "{}")));
    struct catalog_change pause = consumer_change(CATALOG_ALTER_CONSUMER, PARCELS, "x",
                                                  catalog_revision(catalog), "{'paused':true}");
    make(catalog, by(catalog, "ann", pause));
    struct catalog_change drop =
        consumer_change(CATALOG_DELETE_CONSUMER, PARCELS, "default", 0, "{}");
    expect_forbidden(catalog, "ann", drop, "neither created");
    make(catalog, drop);
    expect_forbidden(
        catalog, "ann",
        consumer_change(CATALOG_CREATE_CONSUMER, PARCELS, "default", 0, "{'backoff_ms':[1]}"),
        "does not own");
    make(catalog, user_change(catalog, CATALOG_SET_GRANTS, "ann", "[]"));
    expect_forbidden(catalog, "ann", pause, "consume grant");
    catalog_destroy(catalog);
}

TEST(not_even_root_can_tamper_with_the_audit_trail)
{
    struct catalog *catalog = staffed();
    expect_forbidden(catalog, "admin", action_on(AUDIT_TOPIC_ID, CATALOG_PURGE_TOPIC), "purged");
    expect_forbidden(catalog, "admin", action_on(AUDIT_TOPIC_ID, CATALOG_DELETE_TOPIC), "deleted");
    expect_forbidden(catalog, "admin", alteration(AUDIT_TOPIC_ID, TOPIC_TTL_MS, 1), "changed");
    expect_forbidden(catalog, "admin", link_change(CATALOG_ATTACH_CHILD, AUDIT_TOPIC_ID, OTHER),
                     "children");
    catalog_destroy(catalog);
}

static enum error_code create_numbered(struct catalog *catalog, int number, struct grants *grants)
{
    g_autofree char *name = g_strdup_printf("user-%d", number);
    struct catalog_change change = user_change(catalog, CATALOG_CREATE_USER, name, "[]");
    change.user.grants = grants;
    return outcome(catalog, change);
}

TEST(patterns_and_users_stop_at_their_limits_and_root_always_fits)
{
    json_t *patterns = json_array();
    json_auto_t *list = json_pack("[{ss so}]", "action", "produce", "patterns", patterns);
    for (int i = 0; i <= USER_MAX_PATTERNS; i++)
        json_array_append_new(patterns, json_string("a"));
    struct grants *grants = NULL;
    struct error error = {0};
    EXPECT(!grants_read(list, &grants, &error));
    json_array_remove(patterns, 0);
    EXPECT(grants_read(list, &grants, &error));

    struct catalog *catalog = catalog_create();
    int count = 0;
    while (count < CATALOG_MAX_PATTERNS / USER_MAX_PATTERNS)
        EXPECT_EQUAL(create_numbered(catalog, count++, grants), ERROR_NONE);
    EXPECT_EQUAL(create_numbered(catalog, count, grants), ERROR_INVALID);
    while (count < CATALOG_MAX_USERS)
        EXPECT_EQUAL(create_numbered(catalog, count++, NULL), ERROR_NONE);
    EXPECT_EQUAL(create_numbered(catalog, count, NULL), ERROR_INVALID);
    EXPECT_EQUAL(create_numbered(catalog, 0, NULL), ERROR_USER_EXISTS);
    make(catalog, user_change(catalog, CATALOG_CREATE_USER, "admin", "[]"));
    grants_unref(grants);
    catalog_destroy(catalog);
}
