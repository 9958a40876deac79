/* Entries and snapshots are JSON objects. Ids and tokens use all 64 bits, which JSON numbers cannot
 * hold, so they are 16 hex digits.
 *
 * An entry has `name` if it creates a topic, and `settings` if it creates or alters one:
 *
 *   {"version":1,"action":"create_topic","topic_id":"5be01c9a77d2f340","time_ms":1800000000000,
 *    "token":"0000000000000001","name":"parcels","settings":{"partitions":3,...}}
 *
 * A snapshot:
 *
 *   {"version":1,"revision":9,"tombstones":["00c4a1e07b3d9f12"],"topics":[{"id":"5be01c9a77d2f340",
 *    "name":"parcels","created_at_ms":1800000000000,"revision":7,"purged_revision":0,
 *    "settings":{...}}]}
 *
 * Reading is strict. To pass over a field that a later release added would let two nodes, or one
 * node before and after a downgrade, disagree about the catalog. */
#include "catalog/state.h"

#include "base/assert.h"

#include <inttypes.h>

enum {
    FORMAT_VERSION = 1,
};

static const char *const action_names[] = {
    [CATALOG_CREATE_TOPIC] = "create_topic",         [CATALOG_ALTER_TOPIC] = "alter_topic",
    [CATALOG_PURGE_TOPIC] = "purge_topic",           [CATALOG_DELETE_TOPIC] = "delete_topic",
    [CATALOG_FORGET_TOMBSTONE] = "forget_tombstone",
};

static json_t *encode_id(uint64_t id)
{
    return json_sprintf("%016" PRIx64, id);
}

static bool decode_id(const char *text, uint64_t *id, struct error *error)
{
    guint64 number = 0;
    if (text == NULL || !g_ascii_string_to_unsigned(text, 16, 0, UINT64_MAX, &number, NULL))
        return error_set(error, ERROR_CORRUPT, "an id is not hexadecimal");
    *id = number;
    return true;
}

static json_t *encode_settings(const struct topic_settings *settings, uint32_t which)
{
    json_t *object = json_object();
    topic_settings_write(settings, which, object);
    return object;
}

static int append_text(const char *text, size_t size, void *buffer)
{
    buffer_append(buffer, slice_of(text, size));
    return 0;
}

static void write_document(const json_t *document, struct buffer *out)
{
    int status = json_dump_callback(document, append_text, out, JSON_COMPACT);
    ASSERT(status == 0);
}

/* The caller drops the result, which has lost its version field. NULL on failure. */
static json_t *read_document(struct slice bytes, struct error *error)
{
    json_error_t problem;
    json_auto_t *document = json_loadb(bytes.data, bytes.size, JSON_REJECT_DUPLICATES, &problem);
    json_int_t version = json_integer_value(json_object_get(document, "version"));
    if (version < 1) {
        error_set(error, ERROR_CORRUPT, "%s", document == NULL ? problem.text : "no version");
        return NULL;
    }
    if (version > FORMAT_VERSION) {
        error_set(error, ERROR_NEWER_FORMAT, "its format is version %" JSON_INTEGER_FORMAT,
                  version);
        return NULL;
    }
    json_object_del(document, "version");
    return json_incref(document);
}

/* Like json_unpack, but `format` must account for every field. */
static bool unpack(json_t *object, struct error *error, const char *format, ...)
{
    json_error_t problem;
    va_list fields;
    va_start(fields, format);
    int status = json_vunpack_ex(object, &problem, JSON_STRICT, format, fields);
    va_end(fields);
    if (status == 0)
        return true;
    bool has_more = json_error_code(&problem) == json_error_end_of_input_expected;
    return error_set(error, has_more ? ERROR_NEWER_FORMAT : ERROR_CORRUPT, "%s", problem.text);
}

/* Says what could not be read and what to do about it, and returns false. */
static bool explain(struct error *error, const char *what)
{
    if (error->code == ERROR_NEWER_FORMAT)
        return error_prefix(error, "a newer release of Dray wrote this catalog %s; upgrade", what);
    error->code = ERROR_CORRUPT;
    return error_prefix(error, "a catalog %s is damaged", what);
}

void catalog_change_encode(const struct catalog_change *change, struct buffer *entry)
{
    json_auto_t *document =
        json_pack("{si ss so sI so}", "version", FORMAT_VERSION, "action",
                  action_names[change->action], "topic_id", encode_id(change->topic_id), "time_ms",
                  (json_int_t)change->time_ms, "token", encode_id(change->token));
    bool creates = change->action == CATALOG_CREATE_TOPIC;
    if (creates)
        json_object_set_new(document, "name", json_stringn(change->name.data, change->name.size));
    if (creates || change->action == CATALOG_ALTER_TOPIC)
        json_object_set_new(
            document, "settings",
            encode_settings(&change->settings, creates ? TOPIC_ALL_SETTINGS : change->altered));
    write_document(document, entry);
}

static bool decode_action(json_t *document, enum catalog_action *action, struct error *error)
{
    const char *name = json_string_value(json_object_get(document, "action"));
    if (name == NULL)
        return error_set(error, ERROR_CORRUPT, "no action");
    for (*action = 0; *action < G_N_ELEMENTS(action_names); ++*action) {
        if (strcmp(name, action_names[*action]) == 0)
            return true;
    }
    return error_set(error, ERROR_NEWER_FORMAT, "unknown action \"%s\"", name);
}

/* `change` borrows its name from `document`. */
static bool decode_change(json_t *document, struct catalog_change *change, struct error *error)
{
    const char *action = NULL;
    const char *id = NULL;
    const char *token = NULL;
    const char *name = "";
    json_int_t time_ms = 0;
    json_t *settings = NULL;
    if (!decode_action(document, &change->action, error) ||
        !unpack(document, error, "{ss ss sI ss s?s s?o}", "action", &action, "topic_id", &id,
                "time_ms", &time_ms, "token", &token, "name", &name, "settings", &settings))
        return false;

    change->name = slice_of_string(name);
    change->time_ms = (uint64_t)time_ms;
    change->settings = topic_default_settings();
    return decode_id(id, &change->topic_id, error) && decode_id(token, &change->token, error) &&
           (settings == NULL ||
            topic_settings_read(settings, &change->settings, &change->altered, error));
}

bool catalog_apply(struct catalog *catalog, struct slice entry, struct catalog_verdict *verdict,
                   struct error *error)
{
    struct catalog_change change = {0};
    json_auto_t *document = read_document(entry, error);
    if (document == NULL || !decode_change(document, &change, error))
        return explain(error, "entry");

    *verdict = (struct catalog_verdict){.token = change.token, .topic_id = change.topic_id};
    catalog_decide(catalog, &change, &verdict->rejection);
    return true;
}

static json_t *encode_topic(const struct catalog_topic *topic)
{
    return json_pack("{so ss sI sI sI so}", "id", encode_id(topic->id), "name", topic->name,
                     "created_at_ms", (json_int_t)topic->created_at_ms, "revision",
                     (json_int_t)topic->revision, "purged_revision",
                     (json_int_t)topic->purged_revision, "settings",
                     encode_settings(&topic->settings, TOPIC_ALL_SETTINGS));
}

void catalog_save(const struct catalog *catalog, struct buffer *snapshot)
{
    json_t *tombstones = json_array();
    for (uint64_t id = 0; (id = catalog_next_tombstone(catalog, id)) != 0;)
        json_array_append_new(tombstones, encode_id(id));

    json_t *topics = json_array();
    for (const struct catalog_topic *topic = catalog_next(catalog, SLICE("")); topic != NULL;
         topic = catalog_next(catalog, slice_of_string(topic->name)))
        json_array_append_new(topics, encode_topic(topic));

    json_auto_t *document =
        json_pack("{si sI so so}", "version", FORMAT_VERSION, "revision",
                  (json_int_t)catalog->revision, "tombstones", tombstones, "topics", topics);
    write_document(document, snapshot);
}

static bool restore_topic(struct catalog *catalog, json_t *object, struct error *error)
{
    struct catalog_topic topic = {.settings = topic_default_settings()};
    const char *id = NULL;
    json_int_t created_at_ms = 0;
    json_int_t revision = 0;
    json_int_t purged_revision = 0;
    json_t *settings = NULL;
    uint32_t stored = 0;
    if (!unpack(object, error, "{ss ss sI sI sI so}", "id", &id, "name", &topic.name,
                "created_at_ms", &created_at_ms, "revision", &revision, "purged_revision",
                &purged_revision, "settings", &settings) ||
        !decode_id(id, &topic.id, error) ||
        !topic_settings_read(settings, &topic.settings, &stored, error))
        return false;
    topic.created_at_ms = (uint64_t)created_at_ms;
    topic.revision = (uint64_t)revision;
    topic.purged_revision = (uint64_t)purged_revision;

    struct catalog_change create = {
        .action = CATALOG_CREATE_TOPIC,
        .name = slice_of_string(topic.name),
        .settings = topic.settings,
        .topic_id = topic.id,
    };
    if (!catalog_check(catalog, &create, error))
        return false;
    catalog_add_topic(catalog, &topic);
    return true;
}

static bool restore_tombstone(struct catalog *catalog, json_t *text, struct error *error)
{
    uint64_t id = 0;
    if (!decode_id(json_string_value(text), &id, error))
        return false;
    if (id == 0 || catalog_find_id(catalog, id) != NULL)
        return error_set(error, ERROR_CORRUPT, "%016" PRIx64 " cannot have a tombstone", id);
    catalog_add_tombstone(catalog, id);
    return true;
}

static bool restore_into_empty(struct catalog *catalog, struct slice snapshot, struct error *error)
{
    json_int_t revision = 0;
    json_t *topics = NULL;
    json_t *tombstones = NULL;
    json_auto_t *document = read_document(snapshot, error);
    if (document == NULL || !unpack(document, error, "{sI so so}", "revision", &revision, "topics",
                                    &topics, "tombstones", &tombstones))
        return false;
    if (!json_is_array(topics) || !json_is_array(tombstones))
        return error_set(error, ERROR_CORRUPT, "its topics and tombstones are not lists");
    catalog->revision = (uint64_t)revision;

    size_t index;
    json_t *item;
    json_array_foreach (topics, index, item) {
        if (!restore_topic(catalog, item, error))
            return false;
    }
    json_array_foreach (tombstones, index, item) {
        if (!restore_tombstone(catalog, item, error))
            return false;
    }
    return true;
}

bool catalog_restore(struct catalog *catalog, struct slice snapshot, struct error *error)
{
    struct catalog *spare = catalog_create();
    bool restored = restore_into_empty(spare, snapshot, error);
    if (restored) {
        struct catalog before = *catalog;
        *catalog = *spare;
        *spare = before;
    }
    catalog_destroy(spare);
    return restored || explain(error, "snapshot");
}
