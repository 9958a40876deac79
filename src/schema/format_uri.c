/* URIs (RFC 3986), IRIs (RFC 3987) and their templates (RFC 6570). GLib's parser is no judge of
 * these: it lets spaces and other stray characters through. */
#include "base/split.h"
#include "schema/format_grammar.h"

/* What is unreserved or a sub-delimiter, besides letters and digits. */
#define PLAIN "-._~!$&'()*+,;="

enum repertoire {
    REPERTOIRE_ASCII,
    REPERTOIRE_PUBLIC,  /* `ucschar` too */
    REPERTOIRE_PRIVATE, /* `iprivate` too */
};

static bool take_wide_character(struct slice *text, enum repertoire repertoire)
{
    if (repertoire == REPERTOIRE_ASCII || text->size == 0)
        return false;
    struct slice rest = *text;
    gunichar code = grammar_take_character(&rest);
    bool is_barred = code < 0xA0 || (code >= 0xFDD0 && code <= 0xFDEF) ||
                     (code >= 0xFFF0 && code <= 0xFFFF) || (code & 0xFFFF) >= 0xFFFE ||
                     (code >= 0xE0000 && code <= 0xE0FFF);
    bool is_private = (code >= 0xE000 && code <= 0xF8FF) || code >= 0xF0000;
    if (is_barred || (is_private && repertoire != REPERTOIRE_PRIVATE))
        return false;
    *text = rest;
    return true;
}

static bool take_percent_escape(struct slice *text)
{
    bool found = text->size >= 3 && text->data[0] == '%' && g_ascii_isxdigit(text->data[1]) &&
                 g_ascii_isxdigit(text->data[2]);
    *text = slice_after(*text, found ? 3 : 0);
    return found;
}

/* Takes letters, digits, escapes and `marks`, and tells whether there were any. */
static bool take_part(struct slice *text, const char *marks, enum repertoire repertoire)
{
    size_t size = text->size;
    do {
        grammar_take_run(text, G_ASCII_ALNUM, marks);
    } while (take_percent_escape(text) || take_wide_character(text, repertoire));
    return text->size < size;
}

static bool take_scheme(struct slice *text)
{
    struct slice rest = *text;
    struct slice scheme = grammar_take_run(&rest, G_ASCII_ALNUM, "+-.");
    if (scheme.size == 0 || !g_ascii_isalpha(scheme.data[0]) || !grammar_take(&rest, ':'))
        return false;
    *text = rest;
    return true;
}

static bool is_ip_literal(struct slice text)
{
    if (!grammar_take_one_of(&text, "vV"))
        return format_is_ipv6(text);
    return grammar_take_run(&text, G_ASCII_XDIGIT, "").size > 0 && grammar_take(&text, '.') &&
           grammar_take_run(&text, G_ASCII_ALNUM, PLAIN ":").size > 0 && text.size == 0;
}

static bool take_authority(struct slice *text, enum repertoire repertoire)
{
    struct slice after_user = *text;
    take_part(&after_user, PLAIN ":", repertoire);
    if (grammar_take(&after_user, '@'))
        *text = after_user;

    if (!grammar_take(text, '['))
        take_part(text, PLAIN, repertoire);
    else if (!slice_contains(*text, ']') || !is_ip_literal(slice_take_until(text, ']')))
        return false;
    if (grammar_take(text, ':'))
        grammar_take_digits(text);
    return text->size == 0 || grammar_is_one_of(text->data[0], "/?#");
}

static bool is_reference(struct slice text, enum repertoire repertoire, bool needs_scheme)
{
    bool has_scheme = take_scheme(&text);
    if (needs_scheme && !has_scheme)
        return false;
    if (slice_take_prefix(&text, SLICE("//"))) {
        if (!take_authority(&text, repertoire))
            return false;
    } else if (!has_scheme) {
        /* A colon in the first segment would make it a scheme. */
        take_part(&text, PLAIN "@", repertoire);
        if (grammar_take(&text, ':'))
            return false;
    }
    take_part(&text, "/:@" PLAIN, repertoire);
    if (grammar_take(&text, '?'))
        take_part(&text, "/:@?" PLAIN,
                  repertoire == REPERTOIRE_ASCII ? REPERTOIRE_ASCII : REPERTOIRE_PRIVATE);
    if (grammar_take(&text, '#'))
        take_part(&text, "/:@?" PLAIN, repertoire);
    return text.size == 0;
}

bool format_is_uri(struct slice text)
{
    return is_reference(text, REPERTOIRE_ASCII, true);
}

bool format_is_iri(struct slice text)
{
    return is_reference(text, REPERTOIRE_PUBLIC, true);
}

bool format_is_uri_reference(struct slice text)
{
    return is_reference(text, REPERTOIRE_ASCII, false);
}

bool format_is_iri_reference(struct slice text)
{
    return is_reference(text, REPERTOIRE_PUBLIC, false);
}

static bool take_variable(struct slice *text)
{
    do {
        if (!take_part(text, "_", REPERTOIRE_ASCII))
            return false;
    } while (grammar_take(text, '.'));
    if (grammar_take(text, '*') || !grammar_take(text, ':'))
        return true;
    struct slice length = grammar_take_digits(text);
    return length.size >= 1 && length.size <= 4 && length.data[0] != '0';
}

bool format_is_uri_template(struct slice text)
{
    for (;;) {
        take_part(&text, "/:@?#[]" PLAIN, REPERTOIRE_PRIVATE);
        if (!grammar_take(&text, '{'))
            return text.size == 0;
        grammar_take_one_of(&text, "+#./;?&");
        do {
            if (!take_variable(&text))
                return false;
        } while (grammar_take(&text, ','));
        if (!grammar_take(&text, '}'))
            return false;
    }
}
