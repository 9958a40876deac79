#include "base/duration.h"

#include "unit/test.h"

#include <glib.h>

struct example {
    const char *text;
    int64_t duration_ms;
};

static void expect_parsed(struct example example)
{
    int64_t duration_ms = 0;
    struct error error;
    EXPECT(duration_parse(slice_of_string(example.text), &duration_ms, &error));
    EXPECT_EQUAL(duration_ms, example.duration_ms);
}

TEST(a_duration_is_a_sum_of_numbers_with_units)
{
    static const struct example examples[] = {
        {"0", 0},
        {"-0", 0},
        {"1m0s", 60000},
        {"+.5s", 500},
        {"2.s", 2000},
        {"-1.5h", -5400000},
        {"0.5d", 43200000},
        {"2000us", 2},
        {"2000\u00b5s", 2},
        {"2000\u03bcs", 2},
        {"3000000ns", 3},
        {"1s1s", 2000},
        {"0.25000000000000000000000000s", 250},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(examples); i++)
        expect_parsed(examples[i]);
}

TEST(a_duration_under_a_millisecond_is_not_zero)
{
    expect_parsed((struct example){"1ns", 1});
    expect_parsed((struct example){"-1.0001s", -1001});
}

TEST(a_malformed_or_huge_duration_is_refused_with_examples)
{
    static const char *const texts[] = {
        "",
        "-",
        "5",
        "00",
        "s",
        ".s",
        "1S",
        "1 s",
        "1s ",
        "1m5",
        "1..2s",
        "1e3s",
        "--1s",
        "1s-1s",
        "1w",
        "110000d",
        "99999999999999999999s",
        "100000d100000d",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        int64_t duration_ms;
        struct error error;
        EXPECT(!duration_parse(slice_of_string(texts[i]), &duration_ms, &error));
        EXPECT_EQUAL(error.code, ERROR_INVALID);
        EXPECT_CONTAINS(error.message, "such as 250ms");
    }
}

TEST(a_written_duration_is_short_and_reads_back)
{
    static const struct example examples[] = {
        {"0s", 0},         {"250ms", 250},         {"1.5s", 1500},
        {"10s", 10000},    {"1m59.999s", 119999},  {"1h30m", 5400000},
        {"7d", 604800000}, {"1d0.001s", 86400001},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(examples); i++) {
        struct buffer text = {0};
        duration_append(&text, (uint64_t)examples[i].duration_ms);
        EXPECT_TEXT(buffer_slice(&text), examples[i].text);
        buffer_free(&text);
        expect_parsed(examples[i]);
    }
}
