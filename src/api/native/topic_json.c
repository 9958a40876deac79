#include "api/native/topic_json.h"

#include "api/native/json_body.h"
#include "api/native/status.h"

#include <inttypes.h>

enum {
    MAX_FIELDS = 64,
};

static bool is_field(const char *field, const char *name)
{
    return g_ascii_strcasecmp(field, name) == 0;
}

/* Clients that always send every field send these for the ones they do not use. */
static bool is_unset(const json_t *value)
{
    return json_is_null(value) || (json_is_string(value) && json_string_length(value) == 0) ||
           (json_is_integer(value) && json_integer_value(value) == 0);
}

static bool refuse_feature(const char *field, struct error *error)
{
    return error_set(error, ERROR_INVALID, "%s " NOT_SUPPORTED, field);
}

static bool read_create_field(const char *field, const json_t *value, struct buffer *name,
                              struct error *error)
{
    if (is_field(field, "parent") || is_field(field, "fanout_delay_ms"))
        return is_unset(value) || refuse_feature(field, error);
    if (!is_field(field, "name") && !is_field(field, "owner"))
        return json_body_refuse_field(slice_of_string(field), error);
    if (!json_is_string(value) && !json_is_null(value))
        return error_set(error, ERROR_INVALID_JSON, "invalid json: %s must be a string", field);

    /* Nobody chooses a topic's owner. */
    if (is_field(field, "name")) {
        name->size = 0;
        buffer_append(name, slice_of(json_string_value(value), json_string_length(value)));
    }
    return true;
}

static bool read_other_field(const char *field, const json_t *value, enum topic_request request,
                             struct buffer *name, struct error *error)
{
    if (is_field(field, "schema"))
        return refuse_feature(field, error);
    if (request == TOPIC_REQUEST_CREATE)
        return read_create_field(field, value, name, error);
    if (is_field(field, "schema_base_version"))
        return is_unset(value) || refuse_feature(field, error);
    return json_body_refuse_field(slice_of_string(field), error);
}

/* Jansson's tree can be 80 times the size of its text, so it gets only a few flat members. No field
 * takes an array or an object: an empty array stands in for one, and earns the same refusal. */
static bool flatten_object(struct slice text, struct buffer *flat, struct error *error)
{
    struct json_scanner scanner = json_scanner_of(text);
    struct json_span name;
    struct json_span value;
    if (json_scan_peek(&scanner) != JSON_KIND_OBJECT) {
        json_scan_value(&scanner, &value);
        return json_scan_finish(&scanner, error) &&
               error_set(error, ERROR_INVALID_JSON, "invalid json: expected an object");
    }

    json_scan_enter(&scanner, JSON_KIND_OBJECT);
    buffer_append_byte(flat, '{');
    for (size_t i = 0; json_scan_member(&scanner, &name) && json_scan_value(&scanner, &value);
         i++) {
        if (i == MAX_FIELDS)
            return error_set(error, ERROR_INVALID_JSON,
                             "invalid json: more than %d fields: send only the topic's settings, "
                             "each once",
                             MAX_FIELDS);
        if (i > 0)
            buffer_append_byte(flat, ',');
        buffer_append(flat, name.text);
        buffer_append_byte(flat, ':');
        bool is_nested = value.kind == JSON_KIND_ARRAY || value.kind == JSON_KIND_OBJECT;
        buffer_append(flat, is_nested ? SLICE("[]") : value.text);
    }
    buffer_append_byte(flat, '}');
    return json_scan_finish(&scanner, error);
}

static json_t *load_object(struct slice body, struct error *error)
{
    struct slice text = {0};
    struct buffer flat = {0};
    json_t *object = NULL;
    if (json_body_text(body, &text, error) && flatten_object(text, &flat, error)) {
        json_error_t problem;
        object = json_loadb(flat.data, flat.size, JSON_ALLOW_NUL, &problem);
        if (object == NULL)
            error_set(error, ERROR_INVALID_JSON, "invalid json: %s", problem.text);
    }
    buffer_free(&flat);
    return object;
}

bool topic_json_read(struct slice body, enum topic_request request,
                     const struct topic_settings *defaults, struct catalog_change *change,
                     struct buffer *name, struct error *error)
{
    json_t *object = load_object(body, error);
    uint32_t given = 0;
    bool is_valid = object != NULL && topic_settings_take(object, request, defaults,
                                                          &change->settings, &given, error);
    const char *field;
    json_t *value;
    json_object_foreach (object, field, value)
        is_valid = is_valid && read_other_field(field, value, request, name, error);
    json_decref(object);
    change->altered = request == TOPIC_REQUEST_PATCH ? given : 0;
    return is_valid;
}

static void set_number(json_t *object, const char *field, uint64_t number)
{
    json_object_set_new(object, field, json_integer((json_int_t)number));
}

static void set_text(json_t *object, const char *field, const char *text)
{
    json_object_set_new(object, field, json_string(text));
}

json_t *topic_json(const struct catalog_topic *topic)
{
    json_t *object = json_object();
    set_text(object, "name", topic->name);
    json_object_set_new(object, "id", json_sprintf("%016" PRIx64, topic->id));
    topic_settings_write(&topic->settings, TOPIC_ALL_SETTINGS, object);
    set_number(object, "created_at", topic->created_at_ms / SECOND_MS);
    set_text(object, "role", "standalone");
    return object;
}

static json_t *partition_json(uint32_t index, const struct partition_report *report,
                              const char *node_id)
{
    json_t *object = json_object();
    set_number(object, "index", index);
    set_number(object, "segments", report->segments);
    set_number(object, "oldest_offset", report->oldest_offset);
    set_number(object, "next_offset", report->next_offset);
    set_number(object, "high_watermark", report->high_watermark);
    set_number(object, "size_bytes", report->size_bytes);
    if (report->oldest_segment_at_ms > 0)
        set_number(object, "oldest_segment_at", report->oldest_segment_at_ms / SECOND_MS);
    set_text(object, "owner_node", node_id);
    set_text(object, "status", "ok");
    return object;
}

static json_t *counts_json(const struct consumer_counts *counts)
{
    json_t *object = json_object();
    set_number(object, "ready", counts->ready);
    set_number(object, "leased", counts->leased);
    set_number(object, "delayed", counts->delayed);
    set_number(object, "blocked", counts->blocked);
    set_number(object, "oldest_ready_age_ms", counts->oldest_ready_age_ms);
    return object;
}

json_t *topic_json_details(const struct describe *found, uint32_t partition, const char *node_id)
{
    json_t *object = topic_json(&found->topic);
    set_number(object, "schema_version", 0);
    json_object_set_new(object, "counts", counts_json(&found->counts));
    if (found->is_held)
        set_text(object, "holding", "default");

    json_t *partitions = json_array();
    for (uint32_t i = 0; i < found->topic.settings.values[TOPIC_PARTITIONS]; i++) {
        if (partition == ANY_PARTITION || partition == i)
            json_array_append_new(partitions, partition_json(i, &found->partitions[i], node_id));
    }
    json_object_set_new(object, "partition_stats", partitions);
    return object;
}
