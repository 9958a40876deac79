#include "api/native/batch.h"

#include "api/native/json_body.h"
#include "api/native/message_options.h"
#include "api/native/status.h"
#include "base/base64.h"
#include "base/split.h"
#include "store/headers.h"

enum {
    MIN_CAPACITY = 128,
};

enum field {
    FIELD_PAYLOAD,
    FIELD_KEY,
    FIELD_PAYLOAD_ENCODING,
    FIELD_KEY_ENCODING,
    FIELD_PARTITION,
    FIELD_ID,
    FIELD_TTL_MS,
    FIELD_HEADERS,
    FIELD_DELAY_MS,
    FIELD_DELIVER_AT_MS,
    FIELD_COUNT,
    FIELD_FIRST_UNSUPPORTED = FIELD_DELAY_MS,
};

static const struct slice field_names[FIELD_COUNT] = {
    [FIELD_PAYLOAD] = {SLICE_PARTS("payload")},
    [FIELD_KEY] = {SLICE_PARTS("key")},
    [FIELD_PAYLOAD_ENCODING] = {SLICE_PARTS("payload_encoding")},
    [FIELD_KEY_ENCODING] = {SLICE_PARTS("key_encoding")},
    [FIELD_PARTITION] = {SLICE_PARTS("partition")},
    [FIELD_ID] = {SLICE_PARTS("id")},
    [FIELD_DELAY_MS] = {SLICE_PARTS("delay_ms")},
    [FIELD_DELIVER_AT_MS] = {SLICE_PARTS("deliver_at_ms")},
    [FIELD_TTL_MS] = {SLICE_PARTS("ttl_ms")},
    [FIELD_HEADERS] = {SLICE_PARTS("headers")},
};

/* One element of the list, as it was written. */
struct entry {
    struct json_span fields[FIELD_FIRST_UNSUPPORTED]; /* zeroed if absent */
    const char *unsupported;                          /* the name of such a field, or NULL */
};

struct decoder {
    struct buffer *body;
    struct batch *batch;
};

static bool check_type(enum field field, struct json_span value, struct error *error)
{
    if (field == FIELD_PAYLOAD || value.kind == JSON_KIND_NULL)
        return true;
    int64_t number;
    const char *wanted = NULL;
    if (field == FIELD_PARTITION || field == FIELD_TTL_MS)
        wanted = json_span_integer(value, &number) ? NULL : "a whole number";
    else if (field == FIELD_HEADERS)
        wanted = value.kind == JSON_KIND_OBJECT ? NULL : "an object";
    else
        wanted = value.kind == JSON_KIND_STRING ? NULL : "a string";
    return wanted == NULL || error_set(error, ERROR_INVALID_JSON, "invalid json: %s must be %s",
                                       field_names[field].data, wanted);
}

static bool scan_entry(struct json_scanner *scanner, struct entry *entry, struct error *error)
{
    struct json_span name;
    struct json_span value;
    if (json_scan_peek(scanner) == JSON_KIND_NULL) {
        json_scan_value(scanner, &value);
        return true;
    }
    json_scan_enter(scanner, JSON_KIND_OBJECT);
    while (json_scan_member(scanner, &name) && json_scan_value(scanner, &value)) {
        enum field field = (enum field)json_body_find_field(name, field_names, FIELD_COUNT);
        bool is_absent = value.kind == JSON_KIND_NULL && field != FIELD_PAYLOAD;
        if (field == FIELD_COUNT)
            return json_body_refuse_field(json_span_inside(name), error);
        if (field >= FIELD_FIRST_UNSUPPORTED)
            entry->unsupported = is_absent ? entry->unsupported : field_names[field].data;
        else if (check_type(field, value, error))
            entry->fields[field] = is_absent ? (struct json_span){0} : value;
        else
            return false;
    }
    return true;
}

/* Empty if the field is absent. */
static struct slice text_of(struct buffer *body, struct json_span string)
{
    return string.kind == JSON_KIND_NONE ? (struct slice){0} : json_body_string(body, string);
}

static bool read_encoding(struct buffer *body, const struct entry *entry, enum field field,
                          bool *is_base64, struct error *error)
{
    struct slice encoding = text_of(body, entry->fields[field]);
    *is_base64 = slice_equal(encoding, SLICE("base64"));
    return *is_base64 || encoding.size == 0 ||
           error_set(error, ERROR_INVALID, "unknown %s: give \"base64\", or leave it out",
                     field_names[field].data);
}

static bool decode_base64(struct buffer *body, const struct entry *entry, enum field field,
                          struct slice *bytes, struct error *error)
{
    struct json_span value = entry->fields[field];
    if (value.kind == JSON_KIND_NONE)
        return true;
    if (value.kind == JSON_KIND_STRING) {
        struct slice text = json_body_string(body, value);
        if (base64_decode(text, body->data + (text.data - body->data), bytes))
            return true;
    }
    return error_set(error, ERROR_INVALID,
                     "%s is not valid base64: give a string in the standard alphabet, padded "
                     "with = and without line breaks",
                     field_names[field].data);
}

static bool decode_key(struct buffer *body, const struct entry *entry, struct message *content,
                       struct error *error)
{
    bool is_base64;
    if (!read_encoding(body, entry, FIELD_KEY_ENCODING, &is_base64, error))
        return false;
    if (is_base64)
        return decode_base64(body, entry, FIELD_KEY, &content->key, error);
    content->key = text_of(body, entry->fields[FIELD_KEY]);
    return true;
}

static bool decode_payload(struct buffer *body, const struct entry *entry, struct message *content,
                           struct error *error)
{
    bool is_base64;
    if (!read_encoding(body, entry, FIELD_PAYLOAD_ENCODING, &is_base64, error))
        return false;
    if (is_base64)
        return decode_base64(body, entry, FIELD_PAYLOAD, &content->payload, error);
    content->payload = entry->fields[FIELD_PAYLOAD].text;
    content->is_json = content->payload.size > 0;
    return true;
}

static bool decode_partition(const struct entry *entry, uint32_t *partition, struct error *error)
{
    struct json_span field = entry->fields[FIELD_PARTITION];
    int64_t number;
    if (!json_span_integer(field, &number))
        return true;
    if (number < 0 || number >= ANY_PARTITION)
        return error_set(error, ERROR_INVALID, "no topic has a partition %.*s: they count from 0",
                         SLICE_FORMAT(field.text));
    *partition = (uint32_t)number;
    return true;
}

static bool decode_id_and_ttl(struct buffer *body, const struct entry *entry,
                              struct new_message *message, struct error *error)
{
    int64_t ttl_ms = 0;
    json_span_integer(entry->fields[FIELD_TTL_MS], &ttl_ms);
    if (ttl_ms != 0 && !message_options_check_ttl("ttl_ms", ttl_ms, error))
        return false;
    message->ttl_ms = (uint64_t)ttl_ms;
    message->content.id = text_of(body, entry->fields[FIELD_ID]);
    return entry->fields[FIELD_ID].kind == JSON_KIND_NONE ||
           message_options_check_id(message->content.id, error);
}

/* One past the limit is enough for the broker to refuse them. */
static bool decode_own_headers(struct decoder *decoder, struct json_span object,
                               struct error *error)
{
    struct json_scanner scanner = json_scanner_of(object.text);
    struct json_span name;
    struct json_span value;
    json_scan_enter(&scanner, JSON_KIND_OBJECT);
    for (size_t count = 0; count <= HEADERS_MAX_COUNT && json_scan_member(&scanner, &name) &&
                           json_scan_value(&scanner, &value);) {
        if (value.kind == JSON_KIND_NULL)
            continue;
        if (value.kind != JSON_KIND_STRING)
            return error_set(error, ERROR_INVALID, "headers must be strings, and %.*s is not",
                             SLICE_FORMAT(name.text));
        struct header header = {.name = json_body_string(decoder->body, name),
                                .value = json_body_string(decoder->body, value)};
        headers_put(&decoder->batch->headers, &header);
        count++;
    }
    return true;
}

/* Their buffer is still growing, so this notes only their size. */
static bool decode_headers(struct decoder *decoder, const struct entry *entry,
                           struct message *content, struct error *error)
{
    struct buffer *all = &decoder->batch->headers;
    size_t start = all->size;
    struct json_span object = entry->fields[FIELD_HEADERS];
    if (object.kind != JSON_KIND_NONE && !decode_own_headers(decoder, object, error))
        return false;

    struct wire_reader shared = {.rest = buffer_slice(&decoder->batch->shared_headers)};
    for (struct header header; headers_next(&shared, &header);) {
        if (!headers_have(slice_after(buffer_slice(all), start), header.name))
            headers_put(all, &header);
    }
    content->headers.size = all->size - start;
    return true;
}

static void point_at_headers(struct batch *batch)
{
    struct wire_reader all = {.rest = buffer_slice(&batch->headers)};
    for (size_t i = 0; i < batch->count; i++) {
        struct message *content = &batch->messages[i].content;
        content->headers = wire_get_raw(&all, content->headers.size);
    }
}

static bool decode_message(struct decoder *decoder, const struct entry *entry,
                           struct new_message *message, struct error *error)
{
    struct buffer *body = decoder->body;
    *message = (struct new_message){.partition = ANY_PARTITION};
    if (entry->unsupported != NULL)
        return error_set(error, ERROR_INVALID, "%s " NOT_SUPPORTED, entry->unsupported);
    return decode_partition(entry, &message->partition, error) &&
           decode_key(body, entry, &message->content, error) &&
           decode_payload(body, entry, &message->content, error) &&
           decode_id_and_ttl(body, entry, message, error) &&
           decode_headers(decoder, entry, &message->content, error);
}

static bool read_message(void *context, size_t index, struct json_scanner *scanner,
                         struct error *error)
{
    struct decoder *decoder = context;
    struct batch *batch = decoder->batch;
    if (index == COMMAND_MAX_ITEMS)
        return error_set(error, ERROR_INVALID, "too many messages: send at most %d in a batch",
                         COMMAND_MAX_ITEMS);

    struct entry entry = {0};
    if (!scan_entry(scanner, &entry, error)) {
        struct error cause = *error;
        return error_set(error, cause.code, "%s, in messages[%zu]", cause.message, index);
    }

    if (index == 0) {
        batch->fault.code = ERROR_NONE;
        batch->headers.size = 0;
    }
    if (batch->fault.code != ERROR_NONE)
        return true;
    if (index == batch->capacity) {
        batch->capacity = MAX(2 * index, (size_t)MIN_CAPACITY);
        batch->messages = g_renew(struct new_message, batch->messages, batch->capacity);
    }
    batch->count = index + 1;
    decode_message(decoder, &entry, &batch->messages[index], &batch->fault);
    return true;
}

bool batch_decode(struct buffer *body, struct batch *batch, struct error *error)
{
    struct decoder decoder = {body, batch};
    struct json_list_reader reader = {SLICE("messages"), &decoder, read_message};
    size_t count;
    if (!json_body_read_list(buffer_slice(body), &reader, &count, error))
        return false;
    point_at_headers(batch);
    return count > 0 || error_set(error, ERROR_INVALID,
                                  "messages required: send {\"messages\":[{\"payload\":...}]}");
}

void batch_free(struct batch *batch)
{
    g_free(batch->messages);
    buffer_free(&batch->shared_headers);
    buffer_free(&batch->headers);
    *batch = (struct batch){0};
}
