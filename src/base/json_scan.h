/* json_scan.h: a strict reader of JSON (RFC 8259, in valid UTF-8) for the message path. It yields
 * spans of the source, so values keep their exact bytes, and it never allocates.
 *
 * The caller walks into the containers it cares about and takes every other value whole:
 *
 *     struct json_scanner scanner = json_scanner_of(text);
 *     struct json_span name, value;
 *     json_scan_enter(&scanner, JSON_KIND_OBJECT);
 *     while (json_scan_member(&scanner, &name) && json_scan_value(&scanner, &value))
 *         use(name, value);
 *     return json_scan_finish(&scanner, error);
 *
 * After a failure every call returns false, so one check at the end serves them all. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

#include <stdint.h>

enum {
    /* Within one value that is taken whole. Containers that the caller has entered do not count. */
    JSON_MAX_DEPTH = 512,
};

enum json_kind {
    JSON_KIND_NONE, /* no value, as in a zeroed span */
    JSON_KIND_NULL,
    JSON_KIND_FALSE,
    JSON_KIND_TRUE,
    JSON_KIND_NUMBER,
    JSON_KIND_STRING,
    JSON_KIND_ARRAY,
    JSON_KIND_OBJECT,
};

/* One valid value, without the whitespace around it. A string has its quotes and escapes. */
struct json_span {
    enum json_kind kind;
    struct slice text;
};

struct json_scanner {
    const char *start;
    const char *at;
    const char *end;
    const char *problem; /* what is wrong at `at`, or NULL */
    bool just_entered;
};

struct json_scanner json_scanner_of(struct slice text);

/* The kind of the next value, judged by its first byte. Takes nothing. */
enum json_kind json_scan_peek(struct json_scanner *scanner);

/* Checks and takes the whole of the next value. */
bool json_scan_value(struct json_scanner *scanner, struct json_span *value);

/* Steps into the next value, which must be of `kind`: an array or an object. */
bool json_scan_enter(struct json_scanner *scanner, enum json_kind kind);

/* These two step to the next value, which the caller must then take or enter. At the end of the
 * container they step out of it and return false. */
bool json_scan_element(struct json_scanner *scanner);
bool json_scan_member(struct json_scanner *scanner, struct json_span *name);

/* Fails with ERROR_INVALID_JSON if any call has failed, or if more than whitespace is left. */
bool json_scan_finish(struct json_scanner *scanner, struct error *error);

/* Whether `text` is one value, with or without whitespace around it. */
bool json_is_valid(struct slice text);

/* What is between a string's quotes, escapes and all. */
static inline struct slice json_span_inside(struct json_span string)
{
    return slice_of(string.text.data + 1, string.text.size - 2);
}

/* Returns the characters that a string stands for. If it has no escapes they are in the source, and
 * `room` is untouched. Otherwise they are written to `room`, which must be as large as the span and
 * may be the span itself. An unpaired surrogate becomes U+FFFD. */
struct slice json_span_string(struct json_span string, char *room);

/* The same, but an unpaired surrogate is kept, as three bytes that are not valid UTF-8. */
struct slice json_span_string_exactly(struct json_span string, char *room);

/* False unless the span is a number that fits, written without a fraction or an exponent. */
bool json_span_integer(struct json_span number, int64_t *value);

/* The nearest double, which may be infinite. False unless the span is a number. */
bool json_span_double(struct json_span number, double *value);
