#include "cli/failure.h"
#include "cli/format.h"
#include "cli/table.h"
#include "unit/test.h"

#include <glib.h>

#define EXPECT_FORMATTED(call, expected) EXPECT_TEXT(slice_of_string((call).text), expected)

TEST(numbers_are_written_for_people)
{
    EXPECT_FORMATTED(format_count(999), "999");
    EXPECT_FORMATTED(format_count(UINT64_MAX), "18,446,744,073,709,551,615");
    EXPECT_FORMATTED(format_quantity(1, "topic"), "1 topic");
    EXPECT_FORMATTED(format_quantity(1000, "topic"), "1,000 topics");
    EXPECT_FORMATTED(format_size(0), "0 B");
    EXPECT_FORMATTED(format_size(1023), "1023 B");
    EXPECT_FORMATTED(format_size(1024), "1 KiB");
    EXPECT_FORMATTED(format_size(1536), "1.5 KiB");
    EXPECT_FORMATTED(format_size(UINT64_MAX), "16.0 EiB");
    EXPECT_FORMATTED(format_relative(100999, 10000), "in 1m30s");
    EXPECT_FORMATTED(format_relative(9750, 10000), "250ms ago");
    EXPECT_FORMATTED(format_latency(1250), "1.25 ms");
    EXPECT_FORMATTED(format_latency(2500000), "2.50 s");
}

TEST(a_word_in_a_suggested_command_stays_one_word)
{
    g_autofree char *plain = format_shell_word("orders.eu-1");
    g_autofree char *hostile = format_shell_word("a; $(b) 'c'");
    EXPECT_TEXT(slice_of_string(plain), "orders.eu-1");
    EXPECT_TEXT(slice_of_string(hostile), "'a; $(b) '\\''c'\\'''");
}

TEST(advice_that_does_not_fit_is_left_out_whole)
{
    struct error error;
    error_set(&error, ERROR_INVALID, "wrong");
    failure_advise(&error, "dray topic rm %*s", (int)sizeof error.message, "x");
    failure_advise(&error, "try again");
    EXPECT_TEXT(slice_of_string(error.message), "wrong\ntry again");
}

TEST(columns_line_up_as_a_terminal_shows_them)
{
    struct table *table = table_create("<><");
    TABLE_ADD_ROW(table, "NAME", "N", "NOTE");
    TABLE_ADD_ROW(table, "日本語", "100", "");
    TABLE_ADD_ROW(table, "\x1b", "", "x");
    struct buffer text = {0};
    table_render(table, &text);
    EXPECT_TEXT(buffer_slice(&text), "NAME      N  NOTE\n"
                                     "日本語  100\n"
                                     "\\x1b         x\n");
    buffer_free(&text);
}
