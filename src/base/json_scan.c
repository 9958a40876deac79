#include "base/json_scan.h"

#include "base/assert.h"
#include "base/decimal.h"
#include "base/utf8.h"
#include "base/word.h"

#include <glib.h>

/* The skip functions pass the position by value, which keeps it in a register. Each returns the
 * position after what it skipped, or NULL once it has recorded a problem. */
#define HOT static inline __attribute__((always_inline))

enum {
    UNICODE_ESCAPE_BYTES = 6, /* \uXXXX */
};

static const char too_deep[] = "arrays and objects nest deeper than 512 levels";
_Static_assert(JSON_MAX_DEPTH == 512, "too_deep quotes the limit");

/* What the byte after a backslash stands for; 0 for `u` and for what is no escape. */
static const char short_escapes[256] = {
    ['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
    ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t',
};

__attribute__((cold)) static const char *fail(struct json_scanner *scanner, const char *at,
                                              const char *problem)
{
    scanner->at = at;
    scanner->problem = at == scanner->end ? "the text ends too soon" : problem;
    return NULL;
}

/* NUL at the end, which is valid nowhere. */
HOT char byte_at(const char *at, const char *end)
{
    return (char)(at < end ? *at : '\0');
}

HOT bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

HOT const char *skip_space(const char *at, const char *end)
{
    while (at < end && (uint8_t)*at <= ' ' &&
           (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        at++;
    return at;
}

/* The code unit of the \uXXXX at `at`, or -1. */
static int32_t read_unicode_escape(const char *at, const char *end)
{
    if (end - at < UNICODE_ESCAPE_BYTES || at[0] != '\\' || at[1] != 'u')
        return -1;
    int32_t unit = 0;
    for (int i = 2; i < UNICODE_ESCAPE_BYTES; i++) {
        int digit = g_ascii_xdigit_value(at[i]);
        if (digit < 0)
            return -1;
        unit = unit * 16 + digit;
    }
    return unit;
}

/* Skips one character of a string that is neither plain ASCII nor the closing quote. */
static const char *skip_special(struct json_scanner *scanner, const char *at, const char *end)
{
    if ((uint8_t)byte_at(at, end) < ' ')
        return fail(scanner, at, "a control character in a string must be escaped");
    if (*at != '\\') {
        size_t size = utf8_character_size(slice_of(at, (size_t)(end - at)));
        return size > 0 ? at + size : fail(scanner, at, "a string is not valid UTF-8");
    }
    if (short_escapes[(uint8_t)byte_at(at + 1, end)] != 0)
        return at + 2;
    if (read_unicode_escape(at, end) >= 0)
        return at + UNICODE_ESCAPE_BYTES;
    return fail(scanner, at, "a backslash begins no valid escape");
}

HOT const char *skip_string(struct json_scanner *scanner, const char *at, const char *end)
{
    for (at++; at != NULL; at = skip_special(scanner, at, end)) {
        at = word_skip_plain_text(at, end);
        if (byte_at(at, end) == '"')
            return at + 1;
    }
    return NULL;
}

HOT const char *skip_digits(struct json_scanner *scanner, const char *at, const char *end)
{
    if (!is_digit(byte_at(at, end)))
        return fail(scanner, at, "expected a digit");
    while (is_digit(byte_at(at, end)))
        at++;
    return at;
}

HOT const char *skip_number(struct json_scanner *scanner, const char *at, const char *end)
{
    at += *at == '-';
    at = byte_at(at, end) == '0' ? at + 1 : skip_digits(scanner, at, end);
    if (at != NULL && byte_at(at, end) == '.')
        at = skip_digits(scanner, at + 1, end);
    if (at != NULL && (byte_at(at, end) == 'e' || byte_at(at, end) == 'E')) {
        char sign = byte_at(++at, end);
        at = skip_digits(scanner, at + (sign == '+' || sign == '-'), end);
    }
    return at;
}

HOT bool begins_with(const char *at, const char *end, struct slice word)
{
    return (size_t)(end - at) >= word.size && memcmp(at, word.data, word.size) == 0;
}

HOT const char *skip_scalar(struct json_scanner *scanner, const char *at, const char *end)
{
    char first = byte_at(at, end);
    if (first == '"')
        return skip_string(scanner, at, end);
    if (first == '-' || is_digit(first))
        return skip_number(scanner, at, end);
    if (begins_with(at, end, SLICE("true")) || begins_with(at, end, SLICE("null")))
        return at + strlen("true");
    if (begins_with(at, end, SLICE("false")))
        return at + strlen("false");
    return fail(scanner, at, "expected a value");
}

/* Skips a member's name and its colon. */
HOT const char *skip_name(struct json_scanner *scanner, const char *at, const char *end,
                          struct slice *name)
{
    const char *start = skip_space(at, end);
    if (byte_at(start, end) != '"')
        return fail(scanner, start, "expected a field name in double quotes");
    at = skip_string(scanner, start, end);
    if (at == NULL)
        return NULL;
    *name = slice_of(start, (size_t)(at - start));
    at = skip_space(at, end);
    return byte_at(at, end) == ':' ? at + 1 : fail(scanner, at, "expected ':'");
}

HOT const char *skip_comma(struct json_scanner *scanner, const char *at, const char *end,
                           char closer)
{
    if (byte_at(at, end) == ',')
        return at + 1;
    return fail(scanner, at, closer == '}' ? "expected ',' or '}'" : "expected ',' or ']'");
}

/* After a value inside `*depth` containers: steps out of those that end here, and then past the
 * comma of the one that goes on. */
HOT const char *skip_closers(struct json_scanner *scanner, const char *at, const char *end,
                             const char *closers, size_t *depth)
{
    for (; *depth > 0; --*depth, at++) {
        at = skip_space(at, end);
        if (byte_at(at, end) != closers[*depth - 1])
            return skip_comma(scanner, at, end, closers[*depth - 1]);
    }
    return at;
}

/* Each turn of the loop opens a container, or takes a value that holds no other. */
static const char *skip_value(struct json_scanner *scanner, const char *at, const char *end)
{
    char closers[JSON_MAX_DEPTH];
    size_t depth = 0;
    do {
        at = skip_space(at, end);
        char first = byte_at(at, end);
        if (first == '{' || first == '[') {
            if (depth == JSON_MAX_DEPTH)
                return fail(scanner, at, too_deep);
            closers[depth++] = first == '{' ? '}' : ']';
            at = skip_space(at + 1, end);
            if (byte_at(at, end) == closers[depth - 1])
                at = skip_closers(scanner, at, end, closers, &depth);
        } else if ((at = skip_scalar(scanner, at, end)) != NULL) {
            at = skip_closers(scanner, at, end, closers, &depth);
        }

        struct slice name;
        if (at != NULL && depth > 0 && closers[depth - 1] == '}')
            at = skip_name(scanner, at, end, &name);
    } while (at != NULL && depth > 0);
    return at;
}

static bool move_to(struct json_scanner *scanner, const char *at)
{
    if (at != NULL)
        scanner->at = at;
    return at != NULL;
}

struct json_scanner json_scanner_of(struct slice text)
{
    const char *start = text.size > 0 ? text.data : "";
    return (struct json_scanner){.start = start, .at = start, .end = start + text.size};
}

enum json_kind json_scan_peek(struct json_scanner *scanner)
{
    if (scanner->problem != NULL)
        return JSON_KIND_NONE;
    scanner->at = skip_space(scanner->at, scanner->end);
    char first = byte_at(scanner->at, scanner->end);
    switch (first) {
    case '{':
        return JSON_KIND_OBJECT;
    case '[':
        return JSON_KIND_ARRAY;
    case '"':
        return JSON_KIND_STRING;
    case 't':
        return JSON_KIND_TRUE;
    case 'f':
        return JSON_KIND_FALSE;
    case 'n':
        return JSON_KIND_NULL;
    default:
        return first == '-' || is_digit(first) ? JSON_KIND_NUMBER : JSON_KIND_NONE;
    }
}

bool json_scan_value(struct json_scanner *scanner, struct json_span *value)
{
    enum json_kind kind = json_scan_peek(scanner);
    const char *start = scanner->at;
    if (scanner->problem != NULL)
        return false;
    bool is_container = kind == JSON_KIND_OBJECT || kind == JSON_KIND_ARRAY;
    if (!move_to(scanner, is_container ? skip_value(scanner, start, scanner->end)
                                       : skip_scalar(scanner, start, scanner->end)))
        return false;
    *value = (struct json_span){kind, slice_of(start, (size_t)(scanner->at - start))};
    return true;
}

bool json_scan_enter(struct json_scanner *scanner, enum json_kind kind)
{
    ASSERT(kind == JSON_KIND_ARRAY || kind == JSON_KIND_OBJECT);
    if (json_scan_peek(scanner) == kind) {
        scanner->at++;
        scanner->just_entered = true;
    } else if (scanner->problem == NULL) {
        fail(scanner, scanner->at,
             kind == JSON_KIND_ARRAY ? "expected an array" : "expected an object");
    }
    return scanner->problem == NULL;
}

HOT bool step_inside(struct json_scanner *scanner, char closer)
{
    if (scanner->problem != NULL)
        return false;
    bool is_first = scanner->just_entered;
    scanner->just_entered = false;
    scanner->at = skip_space(scanner->at, scanner->end);
    if (byte_at(scanner->at, scanner->end) == closer) {
        scanner->at++;
        return false;
    }
    return is_first || move_to(scanner, skip_comma(scanner, scanner->at, scanner->end, closer));
}

bool json_scan_element(struct json_scanner *scanner)
{
    return step_inside(scanner, ']');
}

bool json_scan_member(struct json_scanner *scanner, struct json_span *name)
{
    name->kind = JSON_KIND_STRING;
    return step_inside(scanner, '}') &&
           move_to(scanner, skip_name(scanner, scanner->at, scanner->end, &name->text));
}

bool json_scan_finish(struct json_scanner *scanner, struct error *error)
{
    const char *rest = skip_space(scanner->at, scanner->end);
    if (scanner->problem == NULL && rest != scanner->end)
        fail(scanner, rest, "more follows the first value");
    return scanner->problem == NULL ||
           error_set(error, ERROR_INVALID_JSON, "invalid json: %s (at byte %td)", scanner->problem,
                     scanner->at - scanner->start);
}

bool json_is_valid(struct slice text)
{
    struct json_scanner scanner = json_scanner_of(text);
    const char *rest = skip_value(&scanner, scanner.at, scanner.end);
    return rest != NULL && skip_space(rest, scanner.end) == scanner.end;
}

/* Decodes the valid \uXXXX at `*at`, with the next one if they are a surrogate pair. */
static gunichar take_unicode_escape(const char **at, const char *end, bool keeps_unpaired)
{
    int32_t first = read_unicode_escape(*at, end);
    *at += UNICODE_ESCAPE_BYTES;
    if (first < 0xd800 || first > 0xdfff)
        return (gunichar)first;

    int32_t second = read_unicode_escape(*at, end);
    if (first > 0xdbff || second < 0xdc00 || second > 0xdfff)
        return keeps_unpaired ? (gunichar)first : 0xfffd;
    *at += UNICODE_ESCAPE_BYTES;
    return (gunichar)(0x10000 + (first - 0xd800) * 0x400 + (second - 0xdc00));
}

static struct slice unescape(struct json_span string, char *room, bool keeps_unpaired)
{
    ASSERT(string.kind == JSON_KIND_STRING);
    struct slice inside = json_span_inside(string);
    if (memchr(inside.data, '\\', inside.size) == NULL)
        return inside;

    char *out = room;
    for (const char *at = inside.data, *end = at + inside.size; at < end;) {
        if (*at != '\\') {
            *out++ = *at++;
        } else if (at[1] == 'u') {
            out += g_unichar_to_utf8(take_unicode_escape(&at, end, keeps_unpaired), out);
        } else {
            *out++ = short_escapes[(uint8_t)at[1]];
            at += 2;
        }
    }
    return slice_of(room, (size_t)(out - room));
}

struct slice json_span_string(struct json_span string, char *room)
{
    return unescape(string, room, false);
}

struct slice json_span_string_exactly(struct json_span string, char *room)
{
    return unescape(string, room, true);
}

bool json_span_integer(struct json_span number, int64_t *value)
{
    if (number.kind != JSON_KIND_NUMBER)
        return false;
    bool negative = number.text.data[0] == '-';
    uint64_t magnitude;
    if (!decimal_parse(slice_after(number.text, negative), &magnitude))
        return false;
    *value = negative ? -(int64_t)magnitude : (int64_t)magnitude;
    return true;
}

bool json_span_double(struct json_span number, double *value)
{
    int64_t whole;
    if (json_span_integer(number, &whole)) {
        *value = (double)whole;
    } else if (number.kind == JSON_KIND_NUMBER) {
        g_autofree char *text = g_strndup(number.text.data, number.text.size);
        *value = g_ascii_strtod(text, NULL);
    }
    return number.kind == JSON_KIND_NUMBER;
}
