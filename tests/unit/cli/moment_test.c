#include "cli/moment.h"
#include "unit/test.h"

#include <glib.h>

#define EIGHT_UTC_MS UINT64_C(1800000000000) /* 2027-01-15T08:00:00Z */
#define ONE_HOUR_MS UINT64_C(3600000)

static uint64_t time_of(const char *text)
{
    uint64_t unix_ms = 0;
    EXPECT(moment_parse(text, &unix_ms, &(struct error){0}));
    return unix_ms;
}

static uint64_t past_of(const char *text)
{
    uint64_t unix_ms = 0;
    EXPECT(moment_parse_past(text, EIGHT_UTC_MS, &unix_ms, &(struct error){0}));
    return unix_ms;
}

static void expect_refusal(const char *text, const char *part)
{
    struct error error = {0};
    EXPECT(!moment_parse(text, &(uint64_t){0}, &error));
    EXPECT_CONTAINS(error.message, part);
    EXPECT(!moment_parse_past(text, EIGHT_UTC_MS, &(uint64_t){0}, &error));
    EXPECT_CONTAINS(error.message, part);
}

TEST(one_instant_is_the_same_however_it_is_written)
{
    EXPECT_EQUAL(time_of("1800000000000"), EIGHT_UTC_MS);
    EXPECT_EQUAL(time_of("2027-01-15T08:00:00Z"), EIGHT_UTC_MS);
    EXPECT_EQUAL(time_of("2027-01-15T08:00Z"), EIGHT_UTC_MS);
    EXPECT_EQUAL(time_of("2027-01-15 13:30+05:30"), EIGHT_UTC_MS);
    EXPECT_EQUAL(time_of("20270115T030000-0500"), EIGHT_UTC_MS);
}

TEST(a_time_with_no_zone_is_local)
{
    g_setenv("TZ", "XXX-2", true);
    EXPECT_EQUAL(time_of("2027-01-15 10:00:00"), EIGHT_UTC_MS);
    EXPECT_EQUAL(time_of("2027-01-15T10:00"), EIGHT_UTC_MS);
    EXPECT_EQUAL(time_of("2027-01-15"), EIGHT_UTC_MS - 10 * ONE_HOUR_MS);
}

TEST(a_fraction_of_a_millisecond_is_never_early)
{
    EXPECT_EQUAL(time_of("2027-01-15T08:00:00.250Z"), EIGHT_UTC_MS + 250);
    EXPECT_EQUAL(time_of("2027-01-15T08:00:00.2501Z"), EIGHT_UTC_MS + 251);
}

TEST(a_unix_time_in_another_unit_is_refused)
{
    expect_refusal("1800000000", "too small for Unix milliseconds");
    expect_refusal("0", "too small for Unix milliseconds");
    expect_refusal("1800000000000000", "too large for Unix milliseconds");
}

TEST(what_is_no_time_gets_an_example)
{
    const char *const texts[] = {
        "", "tomorrow", "-10m", "2027-02-30", "2027-01-15T25:00", "2027-01-15\n", "\xff",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        expect_refusal(texts[i], "2027-01-15T08:00:00Z");
}

TEST(an_age_counts_back_from_now_and_stops_at_the_epoch)
{
    EXPECT_EQUAL(past_of("1h"), EIGHT_UTC_MS - ONE_HOUR_MS);
    EXPECT_EQUAL(past_of("0s"), EIGHT_UTC_MS);
    EXPECT_EQUAL(past_of("36500d"), 0);
    EXPECT_EQUAL(past_of("1969-01-01T00:00:00Z"), 0);
}
