#include "unit/catalog/fixture.h"

#include "catalog/settings_json.h"

#include <glib.h>

json_t *parse(const char *text)
{
    g_autofree char *json = g_strdelimit(g_strdup(text), "'", '"');
    json_t *object = json_loads(json, JSON_ALLOW_NUL, NULL);
    EXPECT(object != NULL);
    return object;
}

static char *make_lasting(char *text)
{
    const char *lasting = g_intern_string(text);
    g_free(text);
    return (char *)lasting;
}

struct catalog_change with_retry(struct catalog_change change, const char *fields)
{
    json_auto_t *object = parse(fields);
    struct error error = {0};
    EXPECT(retry_settings_read(object, &change.retry, &change.retry_given, &error));
    change.retry.dead_letter_topic = make_lasting(change.retry.dead_letter_topic);
    change.spare_id = SPARE;
    return change;
}

struct catalog_change consumer_change(enum catalog_action action, uint64_t topic_id,
                                      const char *name, uint64_t id, const char *fields)
{
    struct catalog_change change = with_retry(action_on(topic_id, action), fields);
    struct consumer_change *consumer = &change.consumer;
    json_auto_t *object = parse(fields);
    struct error error = {0};
    EXPECT(consumer_settings_read(object, &consumer->settings, &consumer->given, &error));
    consumer->settings.filter = make_lasting(consumer->settings.filter);
    consumer->name = slice_of_string(name);
    consumer->id = id;
    return change;
}

struct catalog_change link_change(enum catalog_action action, uint64_t parent_id, uint64_t child_id)
{
    struct catalog_change change = action_on(parent_id, action);
    change.link.other_id = child_id;
    return change;
}

struct caller logged_in(const struct catalog *catalog, const char *name)
{
    const struct catalog_user *user = catalog_find_user(catalog, slice_of_string(name));
    return user != NULL ? (struct caller){user->id, user->password_revision} : (struct caller){0};
}

struct catalog_change by(const struct catalog *catalog, const char *name,
                         struct catalog_change change)
{
    change.caller = logged_in(catalog, name);
    return change;
}

struct catalog_change user_change(const struct catalog *catalog, enum catalog_action action,
                                  const char *name, const char *grants)
{
    static GSList *kept;
    struct catalog_change change = {.action = action,
                                    .user = {.name = slice_of_string(name),
                                             .password_hash = "secret",
                                             .id = logged_in(catalog, name).user_id}};
    json_auto_t *list = parse(grants);
    EXPECT(grants_read(list, &change.user.grants, &(struct error){0}));
    kept = g_slist_prepend(kept, change.user.grants);
    return change;
}

struct catalog_change with_schema(struct catalog_change change, const char *text)
{
    change.schema = (struct schema_change){.text = slice_of_string(text), .digest = text};
    return change;
}

struct catalog *catalog_of_three(void)
{
    struct catalog *catalog = catalog_create();
    make(catalog, creation("parcels", PARCELS));
    make(catalog, creation("other", OTHER));
    make(catalog, creation("third", THIRD));
    return catalog;
}

struct catalog *restored_copy(const struct catalog *catalog)
{
    struct catalog *copy = catalog_create();
    struct buffer snapshot = {0};
    struct error error = {0};
    catalog_save(catalog, &snapshot);
    bool restored = catalog_restore(copy, buffer_slice(&snapshot), &error);
    assert_string_equal(error.message, "");
    EXPECT(restored);
    buffer_free(&snapshot);
    return copy;
}

char *contents_of(const struct catalog *catalog)
{
    struct buffer snapshot = {0};
    catalog_save(catalog, &snapshot);
    buffer_append_byte(&snapshot, '\0');
    char *contents = g_strdup(strstr(snapshot.data, "\"tombstones\""));
    EXPECT(contents != NULL);
    buffer_free(&snapshot);
    return contents;
}

void expect_refusal(struct catalog *catalog, struct catalog_change change, enum error_code code,
                    const char *advice)
{
    g_autofree char *before = contents_of(catalog);
    struct catalog_verdict verdict = verdict_on(catalog, change);
    EXPECT_CONTAINS(verdict.rejection.message, advice);
    EXPECT_EQUAL(verdict.rejection.code, code);
    g_autofree char *after = contents_of(catalog);
    assert_string_equal(before, after);
}
