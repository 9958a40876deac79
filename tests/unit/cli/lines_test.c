#include "cli/lines.h"
#include "unit/test.h"

#include <glib.h>

enum {
    MAX_LINE_BYTES = 8,
};

/* Returns each line and a '|', then any error, reading `step` bytes at a time. */
static char *cut(struct slice input, size_t step)
{
    GString *seen = g_string_new(NULL);
    struct lines lines = {.max_line_bytes = MAX_LINE_BYTES};
    struct error error = {0};
    enum lines_result result = LINES_NONE;
    while (result == LINES_NONE && !lines.ended) {
        size_t size = MIN(step, input.size);
        lines_feed(&lines, slice_of(input.data, size));
        input = slice_after(input, size);
        lines.ended = size == 0;
        struct slice line;
        while ((result = lines_next(&lines, &line, &error)) == LINES_LINE)
            g_string_append_printf(seen, "%.*s|", SLICE_FORMAT(line));
    }
    lines_free(&lines);
    g_string_append(seen, error.message);
    return g_string_free(seen, false);
}

/* The result must not depend on where reads happen to end. */
static void expect_cut(struct slice input, const char *expected)
{
    for (size_t step = 1; step <= input.size + 1; step++) {
        g_autofree char *seen = cut(input, step);
        EXPECT_TEXT(slice_of_string(seen), expected);
    }
}

static void expect_refusal(struct slice input, const char *cause)
{
    for (size_t step = 1; step <= input.size; step++) {
        g_autofree char *seen = cut(input, step);
        EXPECT_CONTAINS(seen, cause);
        EXPECT(g_str_has_prefix(seen, "the input"));
    }
}

TEST(line_endings_blank_lines_and_a_byte_order_mark_change_nothing)
{
    expect_cut(SLICE("a\nbc\n"), "a|bc|");
    expect_cut(SLICE("a\nbc"), "a|bc|");
    expect_cut(SLICE("a\r\nbc\r\n"), "a|bc|");
    expect_cut(SLICE("\n\r\na\n \t\nbc\n\n"), "a|bc|");
    expect_cut(SLICE("\xef\xbb\xbf"
                     "a\r\nbc"),
               "a|bc|");
    expect_cut(SLICE(""), "");
    expect_cut(SLICE("\xef\xbb\xbf"), "");
}

TEST(all_else_in_a_line_is_kept)
{
    expect_cut(SLICE(" a\t\nb\rc\r\r\n\xef\xbb\xbfz\n\xff\xfe\n"),
               " a\t|b\rc\r|\xef\xbb\xbfz|\xff\xfe|");
}

TEST(the_limit_counts_neither_the_line_ending_nor_the_mark)
{
    expect_cut(SLICE("\xef\xbb\xbf"
                     "12345678\r\n12345678"),
               "12345678|12345678|");
}

TEST(a_line_past_the_limit_is_named_by_its_number_in_the_input)
{
    expect_cut(SLICE("a\n\n123456789\nb\n"), "a|line 3 is longer than a message may be (8 B)");
}

TEST(an_endless_line_is_refused_before_it_ends)
{
    struct lines lines = {.max_line_bytes = MAX_LINE_BYTES};
    lines_feed(&lines, SLICE("123456789"));
    struct error error = {0};
    EXPECT_EQUAL(lines_next(&lines, &(struct slice){0}, &error), LINES_ERROR);
    EXPECT_EQUAL(error.code, ERROR_TOO_LARGE);
    lines_free(&lines);
}

TEST(utf16_is_refused_by_its_mark)
{
    expect_refusal(SLICE("\xff\xfe{\0}\0\n\0"), "UTF-16");
    expect_refusal(SLICE("\xfe\xff\0{\0}\0\n"), "UTF-16");
}

TEST(lines_that_end_with_cr_alone_are_not_taken_for_one_message)
{
    expect_refusal(SLICE("a\rb\r"), "CR alone");
    expect_refusal(SLICE("aaaa\rbbbb\rcccc\rdddd\r"), "CR alone");
}
