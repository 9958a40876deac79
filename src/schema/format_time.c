/* Dates and times by RFC 3339. Durations and periods are in its appendix A. */
#include "base/split.h"
#include "schema/format_grammar.h"

enum {
    MINUTES_PER_DAY = 24 * 60,
    CALENDAR_CYCLE_YEARS = 400,
};

static bool take_field(struct slice *text, size_t width, int most, int *value)
{
    if (text->size < width)
        return false;
    *value = 0;
    for (size_t i = 0; i < width; i++) {
        if (!g_ascii_isdigit(text->data[i]))
            return false;
        *value = *value * 10 + (text->data[i] - '0');
    }
    *text = slice_after(*text, width);
    return *value <= most;
}

static bool take_date(struct slice *text)
{
    int year = 0;
    int month = 0;
    int day = 0;
    /* GLib has no year 0, so it is asked about a later year with the same calendar. */
    return take_field(text, 4, 9999, &year) && grammar_take(text, '-') &&
           take_field(text, 2, 12, &month) && grammar_take(text, '-') &&
           take_field(text, 2, 31, &day) &&
           g_date_valid_dmy((GDateDay)day, (GDateMonth)month,
                            (GDateYear)(year + CALENDAR_CYCLE_YEARS));
}

static bool take_hour_and_minute(struct slice *text, int *minutes)
{
    int hour = 0;
    if (!take_field(text, 2, 23, &hour) || !grammar_take(text, ':') ||
        !take_field(text, 2, 59, minutes))
        return false;
    *minutes += hour * 60;
    return true;
}

bool format_is_date(struct slice text)
{
    return take_date(&text) && text.size == 0;
}

bool format_is_time(struct slice text)
{
    int minutes = 0;
    int second = 0;
    if (!take_hour_and_minute(&text, &minutes) || !grammar_take(&text, ':') ||
        !take_field(&text, 2, 60, &second))
        return false;
    if (grammar_take(&text, '.') && grammar_take_digits(&text).size == 0)
        return false;

    if (!grammar_take_one_of(&text, "Zz")) {
        bool is_behind = grammar_take(&text, '-');
        int offset = 0;
        if ((!is_behind && !grammar_take(&text, '+')) || !take_hour_and_minute(&text, &offset))
            return false;
        minutes += is_behind ? offset : -offset;
    }
    /* A leap second ends a day of UTC. */
    return text.size == 0 && (second < 60 || (minutes + 1) % MINUTES_PER_DAY == 0);
}

bool format_is_date_time(struct slice text)
{
    return take_date(&text) && grammar_take_one_of(&text, "Tt") && format_is_time(text);
}

/* One or more counts, whose units follow one another in `units` with none left out. */
static bool has_units(struct slice text, const char *units)
{
    bool is_first = true;
    do {
        if (grammar_take_digits(&text).size == 0 || text.size == 0 ||
            !grammar_is_one_of(text.data[0], units))
            return false;
        units = is_first ? strchr(units, text.data[0]) : units;
        is_first = false;
        if (!grammar_take(&text, *units++))
            return false;
    } while (text.size > 0);
    return true;
}

bool format_is_duration(struct slice text)
{
    if (!grammar_take(&text, 'P'))
        return false;
    if (!slice_contains(text, 'T'))
        return has_units(text, "YMD") || has_units(text, "W");
    struct slice days = slice_take_until(&text, 'T');
    return (days.size == 0 || has_units(days, "YMD")) && has_units(text, "HMS");
}

bool format_is_period(struct slice text)
{
    struct slice start = slice_take_until(&text, '/');
    if (format_is_date_time(start))
        return format_is_date_time(text) || format_is_duration(text);
    return format_is_duration(start) && format_is_date_time(text);
}
