/* json_fields.h: objects with a fixed set of fields, in the bodies of the message routes. Pure. */
#pragma once

#include "api/native/json_body.h"
#include "base/split.h"

enum json_field_type {
    JSON_FIELD_STRING, /* first, so that a table need name only the others */
    JSON_FIELD_INTEGER,
    JSON_FIELD_NUMBER,
    JSON_FIELD_BOOLEAN,
    JSON_FIELD_OBJECT,
    JSON_FIELD_VERBATIM, /* any value; only here is null not the same as absent */

    /* These two are taken by `read_nested`, so that their bytes are scanned only once. */
    JSON_FIELD_NESTED_LIST,
    JSON_FIELD_NESTED_OBJECT,
};

/* An object with a fixed set of fields. */
struct json_object_reader {
    const struct slice *names;
    const enum json_field_type *types; /* for each name */
    size_t count;
    void *context;

    /* Takes the value of a nested field from `scanner`. Failures of that need not be reported. */
    bool (*read_nested)(void *context, size_t field, struct json_scanner *scanner,
                        struct error *error);
};

/* Takes an object, or null, and notes each field that it has in the zeroed `values`. Of a nested
 * field it notes only the kind. Fails with ERROR_INVALID_JSON, unless `read_nested` does. */
bool json_fields_read(struct json_scanner *scanner, const struct json_object_reader *reader,
                      struct json_span *values, struct error *error);

/* The same, for a body that is one such object. */
bool json_fields_read_body(struct slice body, const struct json_object_reader *reader,
                           struct json_span *values, struct error *error);

/* Adds to `error` which element of a list it is about, and returns false. */
bool json_fields_locate(struct error *error, const char *list, size_t index);

static inline bool json_fields_has(struct json_span value)
{
    return value.kind != JSON_KIND_NONE;
}

/* The characters of a string, as from json_body_string. Empty if it is absent. */
struct slice json_fields_text(struct buffer *body, struct json_span value);

/* The rest judge a value that was read so. They leave their result alone if it is absent, and fail
 * with ERROR_INVALID. */

bool json_fields_number(const char *name, struct json_span value, uint64_t min, uint64_t max,
                        uint64_t *number, struct error *error);

/* A string that must not be empty. */
bool json_fields_name(const char *name, struct buffer *body, struct json_span value,
                      struct slice *text, struct error *error);

/* A string that may say "base64". */
bool json_fields_encoding(const char *name, struct buffer *body, struct json_span value,
                          bool *is_base64, struct error *error);

/* Decodes in place. */
bool json_fields_base64(const char *name, struct buffer *body, struct json_span value,
                        struct slice *bytes, struct error *error);

/* A payload, from the fields "payload" and "payload_encoding": the value's exact text, which
 * `is_json`, or the bytes that its base64 stands for. */
bool json_fields_payload(struct buffer *body, struct json_span value, struct json_span encoding,
                         struct slice *payload, bool *is_json, struct error *error);

/* A key, from the fields "key" and "key_encoding". */
bool json_fields_key(struct buffer *body, struct json_span value, struct json_span encoding,
                     struct slice *key, struct error *error);

bool json_fields_partition(struct json_span value, uint32_t *partition, struct error *error);
