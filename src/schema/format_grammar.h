/* format_grammar.h: the grammars behind format.h. Each check judges the whole of its text. */
#pragma once

#include "base/slice.h"

#include <glib.h>

/* format_time.c */
bool format_is_date(struct slice text);
bool format_is_time(struct slice text);
bool format_is_date_time(struct slice text);
bool format_is_duration(struct slice text);
bool format_is_period(struct slice text);

/* format_address.c */
bool format_is_ipv4(struct slice text);
bool format_is_ipv6(struct slice text);
bool format_is_hostname(struct slice text);
bool format_is_email(struct slice text);

/* format_uri.c */
bool format_is_uri(struct slice text);
bool format_is_iri(struct slice text);
bool format_is_uri_reference(struct slice text);
bool format_is_iri_reference(struct slice text);
bool format_is_uri_template(struct slice text);

/* The rest is for reading a grammar. A `take` drops what it finds from the front of `text`. */

static inline bool grammar_is_one_of(char byte, const char *set)
{
    while (*set != '\0' && *set != byte)
        set++;
    return *set != '\0';
}

static inline bool grammar_take(struct slice *text, char byte)
{
    bool found = text->size > 0 && text->data[0] == byte;
    *text = slice_after(*text, found);
    return found;
}

static inline bool grammar_take_one_of(struct slice *text, const char *set)
{
    bool found = text->size > 0 && grammar_is_one_of(text->data[0], set);
    *text = slice_after(*text, found);
    return found;
}

/* Takes the longest run of bytes that are of one of GLib's ASCII `classes`, or in `others`. */
static inline struct slice grammar_take_run(struct slice *text, GAsciiType classes,
                                            const char *others)
{
    size_t size = 0;
    while (size < text->size && ((g_ascii_table[(guchar)text->data[size]] & classes) != 0 ||
                                 grammar_is_one_of(text->data[size], others)))
        size++;
    struct slice run = slice_of(text->data, size);
    *text = slice_after(*text, size);
    return run;
}

static inline struct slice grammar_take_digits(struct slice *text)
{
    return grammar_take_run(text, G_ASCII_DIGIT, "");
}

/* A whole number with no needless 0 before it. Returns its digits, or nothing. */
static inline struct slice grammar_take_count(struct slice *text)
{
    struct slice digits = grammar_take_digits(text);
    return digits.size > 1 && digits.data[0] == '0' ? SLICE("") : digits;
}

/* `text` must be valid UTF-8, and not empty. */
static inline gunichar grammar_take_character(struct slice *text)
{
    gunichar character = g_utf8_get_char(text->data);
    *text = slice_after(*text, (size_t)g_utf8_skip[(guchar)text->data[0]]);
    return character;
}
