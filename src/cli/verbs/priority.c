#include "cli/verbs/priority.h"

#include "base/json_scan.h"
#include "cli/moment.h"

#include <math.h>

bool priority_set_score(const struct call *call, const struct flag *flag, json_t *body,
                        const char *field, struct error *error)
{
    const char *text = call_text(call, flag);
    if (text == NULL)
        return true;
    double score = (double)moment_now_ms();
    struct json_scanner scanner = json_scanner_of(slice_of_string(text));
    struct json_span number;
    bool is_valid = g_str_equal(text, "now") ||
                    (json_scan_value(&scanner, &number) && json_scan_finish(&scanner, error) &&
                     json_span_double(number, &score) && isfinite(score));
    if (!is_valid)
        return error_set(error, ERROR_INVALID, "--%s: \"%s\" is not a score: give a number, or now",
                         flag->name, text);
    /* The API takes 0 for "none", and clamps a negative score to 0. Here, none is no flag. */
    json_object_set_new(body, field, json_real(score > 0 ? score : -1));
    return true;
}

bool priority_refuse_missing(const struct call *call, struct error *error)
{
    return error_set(error, ERROR_NOT_FOUND, "there is no message \"%s\" in \"%s\"",
                     call_operand(call, 1), call_operand(call, 0));
}
