#include "cli/incoming.h"

#include "base/base64.h"
#include "base/json_scan.h"
#include "cli/client.h"

#include <glib.h>

/* The fields of a message that are of use here. */
struct fields {
    struct json_span partition, offset, timestamp_ms, deliver_at_ms, deliveries, handle;
    struct json_span key, key_encoding, payload, payload_encoding;
};

static const struct {
    const char *name; /* with its quotes */
    size_t place;
} field_places[] = {
    {"\"partition\"", offsetof(struct fields, partition)},
    {"\"offset\"", offsetof(struct fields, offset)},
    {"\"timestamp_ms\"", offsetof(struct fields, timestamp_ms)},
    {"\"deliver_at_ms\"", offsetof(struct fields, deliver_at_ms)},
    {"\"deliveries\"", offsetof(struct fields, deliveries)},
    {"\"receipt_handle\"", offsetof(struct fields, handle)},
    {"\"key\"", offsetof(struct fields, key)},
    {"\"key_encoding\"", offsetof(struct fields, key_encoding)},
    {"\"payload\"", offsetof(struct fields, payload)},
    {"\"payload_encoding\"", offsetof(struct fields, payload_encoding)},
};

static struct fields scan_fields(struct json_scanner *scanner)
{
    struct fields fields = {0};
    struct json_span name;
    struct json_span value;
    json_scan_enter(scanner, JSON_KIND_OBJECT);
    while (json_scan_member(scanner, &name) && json_scan_value(scanner, &value)) {
        for (size_t i = 0; i < G_N_ELEMENTS(field_places); i++) {
            if (slice_equal(name.text, slice_of_string(field_places[i].name)))
                G_STRUCT_MEMBER(struct json_span, &fields, field_places[i].place) = value;
        }
    }
    return fields;
}

static uint64_t number_of(struct json_span span)
{
    int64_t number = 0;
    return json_span_integer(span, &number) && number > 0 ? (uint64_t)number : 0;
}

/* `decoded` is as large as `source`, so each string has room at its own position. */
static bool decode_string(struct incoming *batch, struct json_span string,
                          struct json_span encoding, struct slice *bytes)
{
    if (string.kind != JSON_KIND_STRING)
        return false;
    char *room = batch->decoded.data + (string.text.data - batch->source.data);
    *bytes = json_span_string(string, room);
    return encoding.kind == JSON_KIND_NONE || base64_decode(*bytes, room, bytes);
}

static bool decode_message(struct incoming *batch, struct json_scanner *scanner)
{
    json_scan_peek(scanner);
    const char *start = scanner->at;
    struct fields fields = scan_fields(scanner);
    struct incoming_message message = {
        .partition = number_of(fields.partition),
        .offset = number_of(fields.offset),
        .timestamp_ms = number_of(fields.timestamp_ms),
        .deliver_at_ms = number_of(fields.deliver_at_ms),
        .deliveries = number_of(fields.deliveries),
        .payload = fields.payload.text,
        .handle = fields.handle.text,
        .json = slice_of(start, (size_t)(scanner->at - start)),
    };
    if (fields.payload.kind == JSON_KIND_NONE || batch->count == CLIENT_MAX_BATCH)
        return false;
    if (fields.key.kind != JSON_KIND_NONE &&
        !decode_string(batch, fields.key, fields.key_encoding, &message.key))
        return false;
    if (fields.payload_encoding.kind != JSON_KIND_NONE &&
        !decode_string(batch, fields.payload, fields.payload_encoding, &message.payload))
        return false;
    batch->messages[batch->count++] = message;
    return true;
}

static bool decode_answer(struct incoming *batch)
{
    struct json_scanner scanner = json_scanner_of(buffer_slice(&batch->source));
    struct json_span name;
    struct json_span value;
    bool has_list = false;
    json_scan_enter(&scanner, JSON_KIND_OBJECT);
    while (json_scan_member(&scanner, &name)) {
        if (slice_equal(name.text, SLICE("\"messages\""))) {
            has_list = json_scan_enter(&scanner, JSON_KIND_ARRAY);
            while (json_scan_element(&scanner)) {
                if (!decode_message(batch, &scanner))
                    return false;
            }
        } else if (json_scan_value(&scanner, &value) &&
                   slice_equal(name.text, SLICE("\"next_offset\""))) {
            batch->next_offset = number_of(value);
        }
    }
    return has_list && json_scan_finish(&scanner, &(struct error){0});
}

static bool decode_scheduled(struct incoming *batch)
{
    struct json_scanner scanner = json_scanner_of(buffer_slice(&batch->source));
    return decode_message(batch, &scanner) && json_scan_finish(&scanner, &(struct error){0});
}

static bool load(struct incoming *batch, struct slice body, bool (*decode)(struct incoming *),
                 struct error *error)
{
    batch->count = 0;
    batch->next_offset = 0;
    if (body.size == 0)
        return true;
    if (batch->messages == NULL)
        batch->messages = g_new(struct incoming_message, CLIENT_MAX_BATCH);
    batch->source.size = 0;
    buffer_append(&batch->source, body);
    buffer_reserve(&batch->decoded, body.size);
    if (decode(batch))
        return true;
    batch->count = 0;
    return client_refuse_answer(error);
}

bool incoming_decode(struct incoming *batch, struct slice body, struct error *error)
{
    return load(batch, body, decode_answer, error);
}

bool incoming_decode_scheduled(struct incoming *batch, struct slice body, struct error *error)
{
    return load(batch, body, decode_scheduled, error) &&
           (batch->count == 1 || client_refuse_answer(error));
}

void incoming_free(struct incoming *batch)
{
    g_free(batch->messages);
    buffer_free(&batch->source);
    buffer_free(&batch->decoded);
}
