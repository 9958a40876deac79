#include "cli/options.h"

#include "base/duration.h"
#include "catalog/topic.h"
#include "cli/failure.h"
#include "cli/moment.h"

const struct flag options_flag_key = {
    .name = "key",
    .letter = 'k',
    .kind = FLAG_TEXT,
    .placeholder = "KEY",
    .help = "The message's key; one key means one partition",
};
const struct flag options_flag_delay = {
    .name = "delay",
    .kind = FLAG_DURATION,
    .placeholder = "DURATION",
    .help = "Deliver it no sooner than this from now",
    .max = TOPIC_MAX_DELAY_MS,
};
const struct flag options_flag_at = {
    .name = "at",
    .kind = FLAG_TEXT,
    .placeholder = "TIME",
    .help = "Deliver it no sooner than this: ISO 8601, or Unix ms",
};
const struct flag options_flag_ttl = {
    .name = "ttl",
    .kind = FLAG_DURATION,
    .placeholder = "DURATION",
    .help = "Deliver it no later than this after it is due",
    .min = 1,
    .max = TOPIC_MAX_TTL_MS,
};
const struct flag options_flag_header = {
    .name = "header",
    .letter = 'H',
    .kind = FLAG_TEXTS,
    .placeholder = "NAME=VALUE",
    .help = "Add a header; may be repeated",
};

static bool read_timing(const struct call *call, struct envelope *envelope, struct error *error)
{
    if (!call_forbid_together(call, &options_flag_delay, &options_flag_at, error))
        return false;
    if (call_has(call, &options_flag_delay)) {
        envelope->timing = ENVELOPE_DELAY;
        envelope->timing_ms = call_number(call, &options_flag_delay);
    }
    const char *at = call_text(call, &options_flag_at);
    if (at == NULL)
        return true;
    envelope->timing = ENVELOPE_AT;
    if (moment_parse(at, &envelope->timing_ms, error))
        return true;
    if (duration_parse(slice_of_string(at), &(int64_t){0}, &(struct error){0}))
        failure_advise(error, "For a time from now, use --delay.");
    return error_prefix(error, "--at");
}

bool options_read(const struct call *call, struct envelope *envelope, struct error *error)
{
    if (call_has(call, &options_flag_key))
        envelope->key = slice_of_string(call_text(call, &options_flag_key));
    envelope->ttl_ms = call_number(call, &options_flag_ttl);
    return read_timing(call, envelope, error);
}

json_t *options_read_pairs(const struct call *call, const struct flag *flag, struct error *error)
{
    json_auto_t *object = json_object();
    GStrv texts = call_texts(call, flag);
    for (; texts != NULL && *texts != NULL; texts++) {
        g_auto(GStrv) parts = g_strsplit(*texts, "=", 2);
        if (g_strv_length(parts) != 2 || json_object_get(object, parts[0]) != NULL ||
            json_object_set_new(object, parts[0], json_string(parts[1])) != 0) {
            error_set(error, ERROR_INVALID,
                      "--%s: \"%s\" is not NAME=VALUE, in UTF-8 and with a new name", flag->name,
                      *texts);
            return NULL;
        }
    }
    return json_incref(object);
}

struct formatted options_describe_timing(const struct envelope *envelope)
{
    if (envelope->timing == ENVELOPE_NO_TIMING)
        return (struct formatted){""};
    if (envelope->timing == ENVELOPE_AT)
        return format_text(", due at %s%s", format_time(envelope->timing_ms).text,
                           envelope->timing_ms <= moment_now_ms() ? ", which is past" : "");
    return envelope->timing_ms > 0
               ? format_text(", due in %s", format_duration(envelope->timing_ms).text)
               : (struct formatted){", due now"};
}
