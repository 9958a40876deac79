#include "catalog/settings_json.h"
#include "unit/catalog/fixture.h"

#include <glib.h>

enum {
    SEEDS = 4,
    STEPS = 1200,
    ACTIONS = CATALOG_SET_PASSWORD + 1,
};

#define PICK(random, array) ((array)[g_rand_int_range(random, 0, G_N_ELEMENTS(array))])

static const char *const topic_names[] = {"a", "A", "b", "c", "d", "a.dead", "_events"};
static const char *const consumer_names[] = {"default", "x", "y"};
static const char *const user_names[] = {"admin", "ann", "bob"};
static const char *const grants[] = {
    "[]", "[{'action':'admin'}]",
    "[{'action':'create','patterns':['*']},{'action':'consume','patterns':['a*']}]"};
static const char *const schemas[] = {"", "", "true", "{}"};
static const char *const bodies[] = {
    "{}",
    "{'start':'latest'}",
    "{'start':5}",
    "{'max_deliveries':2}",
    "{'max_deliveries':0,'dead_letter_topic':''}",
    "{'dead_letter_topic':'b','paused':true}",
    "{'dead_letter_topic':'c','on_exhausted':'dead_letter'}",
    "{'on_exhausted':'drop','filter':'k.>'}",
    "{'backoff_ms':[],'inactive_ms':9}",
    "{'backoff_ms':[1,2],'visibility_timeout_ms':7,'max_in_flight_per_partition':8}",
};

static uint64_t random_id(GRand *random)
{
    return (uint64_t)g_rand_int_range(random, 1, 11);
}

static struct catalog_change random_change(GRand *random, const struct catalog *catalog)
{
    static uint64_t offsets[] = {7};
    enum catalog_action action = g_rand_int_range(random, 0, ACTIONS);
    const char *caller = g_rand_int_range(random, 0, 3) == 0 ? PICK(random, user_names) : "";
    if (action >= CATALOG_CREATE_USER) {
        const char *user = PICK(random, user_names);
        struct catalog_change change = user_change(catalog, action, user, PICK(random, grants));
        change.time_ms = g_rand_int(random);
        return by(catalog, caller, change);
    }
    uint64_t id = random_id(random);
    const char *name = PICK(random, consumer_names);
    const struct catalog_consumer *consumer =
        catalog_find_consumer(catalog, id, slice_of_string(name));
    struct catalog_change change = consumer_change(
        action, id, name, consumer != NULL ? consumer->id : 1, PICK(random, bodies));
    if (action == CATALOG_SEEK_CONSUMER)
        change.retry_given = 0;
    change.consumer.is_ephemeral = action == CATALOG_CREATE_CONSUMER && g_rand_boolean(random);
    change.name = slice_of_string(PICK(random, topic_names));
    change.settings = topic_default_settings();
    change.settings.values[TOPIC_PARTITIONS] = random_id(random);
    change.altered = g_rand_boolean(random) ? TOPIC_BIT(TOPIC_PARTITIONS) : 0;
    change.spare_id = random_id(random);
    change.time_ms = g_rand_int(random);
    if (action != CATALOG_CREATE_TOPIC || g_rand_boolean(random))
        change.link = (struct link_change){
            .other_id = random_id(random),
            .delay_ms = random_id(random),
            .filter = g_rand_boolean(random) ? "k.*" : NULL,
            .offsets = offsets,
            .offset_count = g_rand_boolean(random),
        };
    return by(catalog, caller, with_schema(change, PICK(random, schemas)));
}

static void expect_sound_retry(const struct catalog *catalog, const struct catalog_topic *topic,
                               const struct retry_settings *retry)
{
    if (retry->dead_letter_topic == NULL) {
        EXPECT(retry->policy.max_deliveries == 0 || retry->on_exhausted == EXHAUSTED_DROP);
        return;
    }
    const struct catalog_topic *dead =
        catalog_find(catalog, slice_of_string(retry->dead_letter_topic));
    EXPECT(dead != NULL && dead != topic && !dead->is_system);
    EXPECT_EQUAL(retry->on_exhausted, EXHAUSTED_DEAD_LETTER);
}

static void expect_sound_links(const struct catalog *catalog, const struct catalog_topic *topic)
{
    const struct catalog_link *link = &topic->link;
    EXPECT(link->parent_id == 0 ||
           catalog_next_child(catalog, link->parent_id, link->epoch - 1) == topic);
    for (const struct catalog_topic *child = catalog_next_child(catalog, topic->id, 0);
         child != NULL; child = catalog_next_child(catalog, topic->id, child->link.epoch)) {
        EXPECT(child->link.parent_id == topic->id && link->parent_id == 0);
        EXPECT(schema_history_equal(child->schemas, topic->schemas));
    }
}

/* The two are compared field by field, since their snapshots would agree in leaving one out. */
static void expect_same_consumer(const struct catalog_consumer *left,
                                 const struct catalog_consumer *right)
{
    json_auto_t *left_fields = json_object();
    json_auto_t *right_fields = json_object();
    consumer_settings_write(&left->settings, left_fields);
    retry_settings_write(&left->retry, left_fields);
    consumer_settings_write(&right->settings, right_fields);
    retry_settings_write(&right->retry, right_fields);
    EXPECT(json_equal(left_fields, right_fields));
    EXPECT_EQUAL(left->creator_id, right->creator_id);
    EXPECT_EQUAL(left->has_own_backoff, right->has_own_backoff);
}

static void expect_sound_and_alike(const struct catalog *catalog, const struct catalog *copy)
{
    EXPECT(catalog_find_id(catalog, EVENTS_TOPIC_ID) != NULL);
    for (const struct catalog_topic *topic = catalog_next(catalog, SLICE("")); topic != NULL;
         topic = catalog_next(catalog, slice_of_string(topic->name))) {
        expect_sound_retry(catalog, topic, &topic->retry);
        expect_sound_links(catalog, topic);
        EXPECT_EQUAL(topic->owner_id, catalog_find_id(copy, topic->id)->owner_id);
        EXPECT(schema_history_equal(topic->schemas, catalog_find_id(copy, topic->id)->schemas));
        for (size_t i = 0; i < G_N_ELEMENTS(consumer_names); i++) {
            const struct catalog_consumer *consumer =
                catalog_find_consumer(catalog, topic->id, slice_of_string(consumer_names[i]));
            if (consumer == NULL)
                continue;
            expect_sound_retry(catalog, topic, &consumer->retry);
            expect_same_consumer(consumer, catalog_find_consumer_id(copy, topic->id, consumer->id));
        }
    }
}

/* Returns whether the change was made. */
static bool step(struct catalog *original, struct catalog *copy, struct catalog_change change)
{
    g_autofree char *before = contents_of(original);
    struct catalog_verdict verdict = verdict_on(original, change);
    struct catalog_verdict copy_verdict = verdict_on(copy, change);
    assert_string_equal(verdict.rejection.message, copy_verdict.rejection.message);
    EXPECT_EQUAL(catalog_revision(original), catalog_revision(copy));

    g_autofree char *after = contents_of(original);
    g_autofree char *copy_after = contents_of(copy);
    assert_string_equal(after, copy_after);
    bool was_made = verdict.rejection.code == ERROR_NONE;
    EXPECT_EQUAL(strcmp(before, after) != 0, was_made);
    expect_sound_and_alike(original, copy);
    return was_made;
}

TEST(random_changes_keep_a_catalog_sound_and_a_restored_one_goes_on_like_the_original)
{
    unsigned made[ACTIONS] = {0};
    for (guint32 seed = 1; seed <= SEEDS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        struct catalog *original = catalog_create();
        struct catalog *copy = catalog_create();
        for (int i = 0; i < STEPS; i++) {
            if (g_rand_int_range(random, 0, 10) == 0) {
                catalog_destroy(copy);
                copy = restored_copy(original);
            }
            struct catalog_change change = random_change(random, original);
            made[change.action] += step(original, copy, change);
        }
        catalog_destroy(copy);
        catalog_destroy(original);
    }
    for (size_t action = 0; action < ACTIONS; action++)
        EXPECT(made[action] > 0);
}
