#include "cli/moment.h"

#include "base/decimal.h"
#include "base/duration.h"
#include "base/units.h"

#include <glib.h>

/* March 1973. Any present time in seconds is below it, and would quietly mean "long ago". */
#define MIN_NUMERIC_MS UINT64_C(100000000000)
#define MAX_NUMERIC_MS UINT64_C(253402300799999) /* the end of the year 9999 */

#define TIME_FORMS "a time such as 2027-01-15T08:00:00Z, or Unix milliseconds"

uint64_t moment_now_ms(void)
{
    return (uint64_t)g_get_real_time() / 1000;
}

/* GLib insists on seconds, which ISO 8601 and people do not. */
static char *with_seconds(const char *text)
{
    if (g_regex_match_simple("^\\d{4}-\\d\\d-\\d\\d$", text, G_REGEX_RAW, 0))
        return g_strconcat(text, "T00:00:00", NULL);
    int size = (int)strlen("2027-01-15T08:00");
    if (g_regex_match_simple("^\\d{4}-\\d\\d-\\d\\d.\\d\\d:\\d\\d(?!:)", text, G_REGEX_RAW, 0))
        return g_strdup_printf("%.*s:00%s", size, text, text + size);
    return g_strdup(text);
}

static bool parse_calendar(const char *text, uint64_t *unix_ms)
{
    g_autofree char *complete = with_seconds(text);
    g_autoptr(GTimeZone) local = g_time_zone_new_local();
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(complete, local);
    if (time == NULL)
        return false;
    int64_t time_ms = g_date_time_to_unix(time) * (int64_t)SECOND_MS +
                      (g_date_time_get_microsecond(time) + 999) / 1000;
    *unix_ms = (uint64_t)MAX(time_ms, 0);
    return true;
}

static bool parse(const char *text, const char *forms, uint64_t *unix_ms, struct error *error)
{
    if (!decimal_parse(slice_of_string(text), unix_ms))
        return parse_calendar(text, unix_ms) ||
               error_set(error, ERROR_INVALID, "\"%s\" is not %s", text, forms);
    return (*unix_ms >= MIN_NUMERIC_MS && *unix_ms <= MAX_NUMERIC_MS) ||
           error_set(error, ERROR_INVALID,
                     "%s is too %s for Unix milliseconds, which have 13 digits: give %s", text,
                     *unix_ms < MIN_NUMERIC_MS ? "small" : "large", forms);
}

bool moment_parse(const char *text, uint64_t *unix_ms, struct error *error)
{
    return parse(text, TIME_FORMS, unix_ms, error);
}

bool moment_parse_past(const char *text, uint64_t now_ms, uint64_t *unix_ms, struct error *error)
{
    /* A bare 0 is a duration too, but whoever types it may mean the oldest offset. */
    int64_t age_ms = 0;
    if (g_str_equal(text, "0") ||
        !duration_parse(slice_of_string(text), &age_ms, &(struct error){0}) || age_ms < 0)
        return parse(text, "an age such as 10m, " TIME_FORMS, unix_ms, error);
    *unix_ms = now_ms - MIN((uint64_t)age_ms, now_ms);
    return true;
}
