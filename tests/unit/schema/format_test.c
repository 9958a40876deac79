#include "schema/format.h"

#include "unit/test.h"

#include <glib.h>

static bool passes(const char *name, struct slice text)
{
    const struct format *format = format_find(slice_of_string(name));
    EXPECT(format != NULL);
    return format_check(format, text);
}

/* A format, a text that has it, and one that nearly does. */
static const char *const cases[][3] = {
    {"date", "2000-02-29", "1900-02-29"},
    {"date", "0000-02-29", "2001-00-01"},
    {"time", "18:59:60-05:00", "23:59:60-05:00"},
    {"time", "07:00:00.5z", "07:00:00"},
    {"date-time", "2031-05-06t07:08:09Z", "2031-05-06 07:08:09Z"},
    {"duration", "P3M4DT5H", "P3Y4D"},
    {"duration", "P6W", "P6WT1H"},
    {"period", "2031-05-06T07:08:09Z/P1D", "P1D/P2D"},
    {"period", "PT1H/2031-05-06T07:08:09Z", "2031-05-06T07:08:09Z"},
    {"period", "2031-05-06T07:08:09Z/2032-05-06T07:08:09Z", "2031-05-06/2032-05-06"},
    {"email", "a.b+c@example.org", "a..b@example.org"},
    {"email", "\"a\\\"@\"@[IPv6:::2]", "a@[::2]"},
    {"hostname", "3.a-b.example", "a-.example"},
    {"ipv4", "10.0.0.255", "10.0.0.01"},
    {"ipv6", "a::10.0.0.1", "a::b::c"},
    {"uri", "s://u:p@[::1]:80/a%20?b#c", "s://h/é"},
    {"iri", "s://é/é?\ue000", "s://é/\ue000"},
    {"uri-reference", "../a:b", "_a:b"},
    {"iri-reference", "é#é", "é#é#"},
    {"uri-template", "/a{/b*,c.d:30}", "/a{b:}"},
    {"uuid", "01234567-89ab-CDEF-0123-456789abcdef", "01234567-89ab-CDEF-0123-456789abcde"},
    {"regex", "(?<!a*)\\1(b)", "(?>a)"},
    {"json-pointer", "/a~0/", "/a~"},
    {"relative-json-pointer", "10#", "00#"},
    {"semver", "1.20.0-0a.0.x-y+007", "1.20.0-00"},
    {"semver", "0.0.0", "1.02.0"},
    {"semver", "1.0.0+a.b", "1.0.0+a..b"},
};

TEST(each_format_tells_its_texts_from_near_misses)
{
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        if (!passes(cases[i][0], slice_of_string(cases[i][1])) ||
            passes(cases[i][0], slice_of_string(cases[i][2])))
            fail_msg("%s: %s", cases[i][0], cases[i][1]);
    }
}

TEST(a_nul_does_not_end_a_text)
{
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *name = cases[i][0];
        bool allows_nul = g_str_equal(name, "regex") || g_str_equal(name, "json-pointer");
        EXPECT_EQUAL(passes(name, slice_of(cases[i][1], strlen(cases[i][1]) + 1)), allows_nul);
    }
}

TEST(a_check_reads_nothing_past_its_text)
{
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *text = cases[i][1];
        for (const char *end = text; *end != '\0'; end = g_utf8_next_char(end)) {
            size_t size = (size_t)(end - text);
            g_autofree char *alone = g_memdup2(text, size);
            EXPECT_EQUAL(passes(cases[i][0], slice_of(alone, size)),
                         passes(cases[i][0], slice_of(text, size)));
        }
    }
}

TEST(an_unknown_format_asserts_nothing)
{
    EXPECT(format_find(SLICE("idn-email")) == NULL);
    EXPECT(format_find(SLICE("date\0")) == NULL);
}
