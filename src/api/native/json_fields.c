#include "api/native/json_fields.h"

#include "base/base64.h"
#include "broker/command.h"

#include <inttypes.h>

/* NULL if the value is of the type. */
static const char *wanted_instead(enum json_field_type type, struct json_span value)
{
    int64_t number;
    switch (type) {
    case JSON_FIELD_STRING:
        return value.kind == JSON_KIND_STRING ? NULL : "a string";
    case JSON_FIELD_INTEGER:
        return json_span_integer(value, &number) ? NULL : "a whole number";
    case JSON_FIELD_NUMBER:
        return value.kind == JSON_KIND_NUMBER ? NULL : "a number";
    case JSON_FIELD_BOOLEAN:
        return value.kind == JSON_KIND_TRUE || value.kind == JSON_KIND_FALSE ? NULL
                                                                             : "true or false";
    case JSON_FIELD_NESTED_LIST:
        return value.kind == JSON_KIND_ARRAY ? NULL : "a list";
    case JSON_FIELD_OBJECT:
    case JSON_FIELD_NESTED_OBJECT:
        return value.kind == JSON_KIND_OBJECT ? NULL : "an object";
    default:
        return NULL;
    }
}

static bool check_type(const struct json_object_reader *reader, size_t field,
                       struct json_span value, struct error *error)
{
    const char *wanted = wanted_instead(reader->types[field], value);
    return wanted == NULL || error_set(error, ERROR_INVALID_JSON, "invalid json: %s must be %s",
                                       reader->names[field].data, wanted);
}

/* If a plain field is repeated the last one counts, but what a nested one did cannot be undone. */
static bool read_nested(struct json_scanner *scanner, const struct json_object_reader *reader,
                        size_t field, struct json_span *value, struct error *error)
{
    if (json_fields_has(*value))
        return error_set(error, ERROR_INVALID_JSON, "invalid json: %s is there twice: give it once",
                         reader->names[field].data);
    value->kind = json_scan_peek(scanner);
    if (json_fields_has(*value) && value->kind != JSON_KIND_NULL)
        return check_type(reader, field, *value, error) &&
               reader->read_nested(reader->context, field, scanner, error);
    json_scan_value(scanner, value);
    *value = (struct json_span){0};
    return true;
}

static bool read_value(struct json_scanner *scanner, const struct json_object_reader *reader,
                       size_t field, struct json_span *value, struct error *error)
{
    enum json_field_type type = reader->types[field];
    if (type >= JSON_FIELD_NESTED_LIST)
        return read_nested(scanner, reader, field, value, error);
    if (!json_scan_value(scanner, value))
        return true;
    if (value->kind == JSON_KIND_NULL && type != JSON_FIELD_VERBATIM) {
        *value = (struct json_span){0};
        return true;
    }
    return check_type(reader, field, *value, error);
}

bool json_fields_read(struct json_scanner *scanner, const struct json_object_reader *reader,
                      struct json_span *values, struct error *error)
{
    struct json_span name;
    if (json_scan_peek(scanner) == JSON_KIND_NULL) {
        json_scan_value(scanner, &name);
    } else if (json_scan_enter(scanner, JSON_KIND_OBJECT)) {
        while (json_scan_member(scanner, &name)) {
            size_t field = json_body_find_field(name, reader->names, reader->count);
            if (field == reader->count)
                return json_body_refuse_field(json_span_inside(name), error);
            if (!read_value(scanner, reader, field, &values[field], error))
                return false;
        }
    }
    return scanner->problem == NULL || json_scan_finish(scanner, error);
}

bool json_fields_read_body(struct slice body, const struct json_object_reader *reader,
                           struct json_span *values, struct error *error)
{
    struct slice text = {0};
    if (!json_body_text(body, &text, error))
        return false;
    struct json_scanner scanner = json_scanner_of(text);
    return json_fields_read(&scanner, reader, values, error) && json_scan_finish(&scanner, error);
}

bool json_fields_locate(struct error *error, const char *list, size_t index)
{
    struct error cause = *error;
    return error_set(error, cause.code, "%s, in %s[%zu]", cause.message, list, index);
}

bool json_fields_number(const char *name, struct json_span value, uint64_t min, uint64_t max,
                        uint64_t *number, struct error *error)
{
    int64_t given;
    if (!json_span_integer(value, &given))
        return true;
    if (given >= 0 && (uint64_t)given >= min && (uint64_t)given <= max) {
        *number = (uint64_t)given;
        return true;
    }
    if (max == INT64_MAX)
        return error_set(error, ERROR_INVALID, "%s must be %" PRIu64 " or more", name, min);
    return error_set(error, ERROR_INVALID, "%s must be from %" PRIu64 " to %" PRIu64, name, min,
                     max);
}

struct slice json_fields_text(struct buffer *body, struct json_span value)
{
    return json_fields_has(value) ? json_body_string(body, value) : (struct slice){0};
}

bool json_fields_name(const char *name, struct buffer *body, struct json_span value,
                      struct slice *text, struct error *error)
{
    if (!json_fields_has(value))
        return true;
    *text = json_body_string(body, value);
    return text->size > 0 ||
           error_set(error, ERROR_INVALID, "%s is empty: give a name, or leave it out", name);
}

bool json_fields_encoding(const char *name, struct buffer *body, struct json_span value,
                          bool *is_base64, struct error *error)
{
    if (!json_fields_has(value))
        return true;
    struct slice encoding = json_body_string(body, value);
    *is_base64 = slice_equal(encoding, SLICE("base64"));
    return *is_base64 || encoding.size == 0 ||
           error_set(error, ERROR_INVALID, "unknown %s: give \"base64\", or leave it out", name);
}

bool json_fields_base64(const char *name, struct buffer *body, struct json_span value,
                        struct slice *bytes, struct error *error)
{
    if (!json_fields_has(value))
        return true;
    if (value.kind == JSON_KIND_STRING) {
        struct slice text = json_body_string(body, value);
        if (base64_decode(text, body->data + (text.data - body->data), bytes))
            return true;
    }
    return error_set(error, ERROR_INVALID,
                     "%s is not valid base64: give a string in the standard alphabet, padded "
                     "with = and without line breaks",
                     name);
}

bool json_fields_payload(struct buffer *body, struct json_span value, struct json_span encoding,
                         struct slice *payload, bool *is_json, struct error *error)
{
    bool is_base64 = false;
    if (!json_fields_encoding("payload_encoding", body, encoding, &is_base64, error))
        return false;
    if (is_base64)
        return json_fields_base64("payload", body, value, payload, error);
    *payload = value.text;
    *is_json = payload->size > 0;
    return true;
}

bool json_fields_key(struct buffer *body, struct json_span value, struct json_span encoding,
                     struct slice *key, struct error *error)
{
    bool is_base64 = false;
    if (!json_fields_encoding("key_encoding", body, encoding, &is_base64, error))
        return false;
    if (is_base64)
        return json_fields_base64("key", body, value, key, error);
    if (json_fields_has(value))
        *key = json_body_string(body, value);
    return true;
}

bool json_fields_partition(struct json_span value, uint32_t *partition, struct error *error)
{
    int64_t number;
    if (!json_span_integer(value, &number))
        return true;
    if (number < 0 || number >= ANY_PARTITION)
        return error_set(error, ERROR_INVALID, "no topic has a partition %.*s: they count from 0",
                         SLICE_FORMAT(value.text));
    *partition = (uint32_t)number;
    return true;
}
