#include "base/duration.h"

#include "base/decimal.h"
#include "base/units.h"

#include <glib.h>
#include <inttypes.h>

enum {
    MAX_QUOTED_BYTES = 40,
};

static const struct unit {
    const char *name;
    uint64_t length_ns;
} units[] = {
    {"ns", 1},
    {"us", 1000},
    {"\u00b5s", 1000}, /* the micro sign */
    {"\u03bcs", 1000}, /* the Greek letter that looks the same */
    {"ms", MILLISECOND_NS},
    {"s", (SECOND_MS * MILLISECOND_NS)},
    {"m", (MINUTE_MS * MILLISECOND_NS)},
    {"h", (HOUR_MS * MILLISECOND_NS)},
    {"d", (DAY_MS * MILLISECOND_NS)},
};

static bool is_digit(char byte)
{
    return g_ascii_isdigit(byte);
}

static bool is_in_unit(char byte)
{
    return !is_digit(byte) && byte != '.';
}

static struct slice take_while(struct slice *text, bool (*belongs)(char byte))
{
    struct slice taken = slice_of(text->data, 0);
    while (taken.size < text->size && belongs(text->data[taken.size]))
        taken.size++;
    *text = slice_after(*text, taken.size);
    return taken;
}

static bool take_byte(struct slice *text, char byte)
{
    bool found = text->size > 0 && text->data[0] == byte;
    *text = slice_after(*text, found);
    return found;
}

/* 0 if there is no such unit. */
static uint64_t unit_length_ns(struct slice name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (slice_equal(name, slice_of_string(units[i].name)))
            return units[i].length_ns;
    }
    return 0;
}

/* Takes one number and its unit, and adds them to the total. */
static bool take_term(struct slice *text, int64_t *total_ns)
{
    struct slice whole = take_while(text, is_digit);
    struct slice fraction = take_byte(text, '.') ? take_while(text, is_digit) : (struct slice){0};
    uint64_t unit_ns = unit_length_ns(take_while(text, is_in_unit));
    uint64_t count = 0;
    if (unit_ns == 0 || whole.size + fraction.size == 0 ||
        (whole.size > 0 && !decimal_parse(whole, &count)))
        return false;

    /* Last digit first, so that any number of them can be taken without overflow. */
    uint64_t fraction_ns = 0;
    for (size_t i = fraction.size; i > 0; i--)
        fraction_ns = (fraction_ns + (uint64_t)(fraction.data[i - 1] - '0') * unit_ns + 9) / 10;

    int64_t whole_ns;
    return !__builtin_mul_overflow(count, unit_ns, &whole_ns) &&
           !__builtin_add_overflow(*total_ns, whole_ns, total_ns) &&
           !__builtin_add_overflow(*total_ns, fraction_ns, total_ns);
}

bool duration_parse(struct slice text, int64_t *duration_ms, struct error *error)
{
    struct slice rest = text;
    bool negative = !take_byte(&rest, '+') && take_byte(&rest, '-');
    int64_t total_ns = 0;
    bool valid = rest.size > 0;
    if (!slice_equal(rest, SLICE("0"))) {
        while (valid && rest.size > 0)
            valid = take_term(&rest, &total_ns);
    }
    if (!valid) {
        text.size = MIN(text.size, (size_t)MAX_QUOTED_BYTES);
        return error_set(error, ERROR_INVALID,
                         "\"%.*s\" is not a duration: give a number and a unit, such as 250ms, "
                         "30s, 1h30m or 7d",
                         SLICE_FORMAT(text));
    }
    int64_t total_ms = (int64_t)(((uint64_t)total_ns + MILLISECOND_NS - 1) / MILLISECOND_NS);
    *duration_ms = negative ? -total_ms : total_ms;
    return true;
}

/* Appends the whole units in `duration_ms`, if there are any, and returns what is left. */
static uint64_t append_term(struct buffer *out, uint64_t duration_ms, uint64_t unit_ms, char name)
{
    if (duration_ms >= unit_ms)
        buffer_printf(out, "%" PRIu64 "%c", duration_ms / unit_ms, name);
    return duration_ms % unit_ms;
}

void duration_append(struct buffer *out, uint64_t duration_ms)
{
    if (duration_ms < SECOND_MS) {
        buffer_printf(out, "%" PRIu64 "%s", duration_ms, duration_ms == 0 ? "s" : "ms");
        return;
    }
    uint64_t rest_ms = append_term(out, duration_ms, DAY_MS, 'd');
    rest_ms = append_term(out, rest_ms, HOUR_MS, 'h');
    rest_ms = append_term(out, rest_ms, MINUTE_MS, 'm');
    if (rest_ms == 0)
        return;
    char seconds[G_ASCII_DTOSTR_BUF_SIZE];
    buffer_printf(out, "%ss",
                  g_ascii_formatd(seconds, sizeof seconds, "%g", (double)rest_ms / SECOND_MS));
}
