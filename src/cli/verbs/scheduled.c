/* scheduled.c: the verbs that reach a message by its id while it is not yet due. */
#include "cli/admin.h"
#include "cli/display.h"
#include "cli/failure.h"
#include "cli/input.h"
#include "cli/options.h"
#include "cli/print.h"
#include "cli/verbs/verbs.h"

#include <inttypes.h>

#define NAME_DETAILS "The ID and the --key together name a scheduled message."

enum {
    MESSAGE_OPERAND = 2,
};

/* Ends with a query, to which more can be added. */
static GString *path_of(const struct call *call)
{
    const char *key = call_text(call, &options_flag_key);
    GString *path = g_string_new("/scheduled/");
    g_string_append_uri_escaped(path, call_operand(call, 1), NULL, false);
    g_string_append(path, "?key=");
    return g_string_append_uri_escaped(path, key != NULL ? key : "", NULL, false);
}

static void append_options(GString *path, const struct envelope *envelope)
{
    if (envelope->timing == ENVELOPE_DELAY)
        g_string_append_printf(path, "&delay=%" PRIu64 "ms", envelope->timing_ms);
    if (envelope->timing == ENVELOPE_AT)
        g_string_append_printf(path, "&deliver_at_ms=%" PRIu64, envelope->timing_ms);
    if (envelope->ttl_ms > 0)
        g_string_append_printf(path, "&ttl=%" PRIu64 "ms", envelope->ttl_ms);
}

/* Whether an HTTP header can carry it unchanged, and end where it should. */
static bool fits_http(const char *name, const char *value)
{
    const char *token = G_CSET_a_2_z G_CSET_DIGITS "!#$%&'*+-.^_`|~";
    return name[0] != '\0' && name[strspn(name, token)] == '\0' &&
           !g_regex_match_simple("[\\x01-\\x1f\\x7f]|^ | $", value, G_REGEX_RAW, 0);
}

/* This route takes a message's headers as the request's. Returns NULL on failure. */
static GStrv header_lines(const struct call *call, struct error *error)
{
    json_auto_t *headers = options_read_pairs(call, &options_flag_header, error);
    if (headers == NULL)
        return NULL;
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    const char *name = NULL;
    const json_t *field = NULL;
    json_object_foreach (headers, name, field) {
        const char *value = json_string_value(field);
        if (!fits_http(name, value)) {
            error_set(error, ERROR_INVALID,
                      "--header: here a name must be a lowercase word such as trace-id, and a "
                      "value may have no control codes and no space at either end");
            return NULL;
        }
        /* libcurl's way to send a header with no value is a semicolon. */
        g_autofree char *line =
            g_strconcat("X-Dray-Meta-", name, value[0] != '\0' ? ": " : ";", value, NULL);
        g_strv_builder_add(lines, line);
    }
    return g_strv_builder_end(lines);
}

static bool run_put(struct call *call, struct error *error)
{
    struct envelope envelope = {0};
    g_auto(GStrv) headers = header_lines(call, error);
    if (headers == NULL || !options_read(call, &envelope, error))
        return false;
    g_autoptr(GString) path = path_of(call);
    append_options(path, &envelope);
    struct request request = {
        .method = "PUT",
        .topic = call_operand(call, 0),
        .path = path->str,
        .headers = (const char *const *)headers,
        .is_payload = true,
    };
    struct buffer payload = {0};
    bool is_read = input_read_message(call, MESSAGE_OPERAND, &payload, error);
    request.body = buffer_slice(&payload);
    bool stored = is_read && client_send(call->client, request, NULL, error);
    buffer_free(&payload);
    if (stored)
        print_line("Scheduled \"%s\" in \"%s\"%s.", call_operand(call, 1), request.topic,
                   envelope.timing != ENVELOPE_NO_TIMING
                       ? options_describe_timing(&envelope).text
                       : ", due now or after the topic's own delay");
    return stored;
}

const struct verb verb_scheduled_put = {
    .group = "scheduled",
    .name = "put",
    .summary = "Schedule a message, replacing the one with that id",
    .details = NAME_DETAILS "\nWithout MESSAGE, or with -, it reads --file or standard input.",
    .examples = "dray scheduled put reminders cart-7 '{\"cart\":7}' --delay 1h\n"
                "dray scheduled put reports q1 --file q1.json --at 2027-04-01T06:00:00Z",
    .operands = {ADMIN_TOPIC_OPERAND, {.name = "ID"}, {.name = "MESSAGE", .optional = true}},
    .flags = FLAGS(&input_flag_file, &options_flag_key, OPTIONS_FLAGS),
    .uses_server = true,
    .run = run_put,
};

static bool explain_failure(const struct call *call, struct error *error)
{
    if (error->code != ERROR_NOT_FOUND)
        return false;
    error_set(error, ERROR_NOT_FOUND, "no message \"%s\" is scheduled in \"%s\" %s",
              call_operand(call, 1), call_operand(call, 0),
              call_has(call, &options_flag_key) ? "with that key" : "without a key");
    return failure_advise(error, "It may have fallen due. If not, check its id and --key.");
}

static bool show(struct call *call, struct display *display, struct incoming *batch,
                 struct error *error)
{
    g_autoptr(GString) path = path_of(call);
    g_string_append(path, display_query(display));
    struct request request = {.topic = call_operand(call, 0), .path = path->str};
    struct slice answer;
    if (!client_send(call->client, request, &answer, error))
        return explain_failure(call, error);
    if (!incoming_decode_scheduled(batch, answer, error))
        return false;
    display_load(display, batch->messages, batch->count);
    if (display_flush(display, NEVER, error) == DISPLAY_FAILED)
        return false;
    return !stop_is_signalled(&call->stop) || error_set(error, ERROR_CANCELLED, "interrupted");
}

static bool run_get(struct call *call, struct error *error)
{
    struct display display;
    struct incoming batch = {0};
    bool shown = display_open(&display, call, error) && show(call, &display, &batch, error);
    incoming_free(&batch);
    display_close(&display);
    return shown;
}

const struct verb verb_scheduled_get = {
    .group = "scheduled",
    .name = "get",
    .alias = "show",
    .summary = "Print a scheduled message, and when it is due",
    .details = NAME_DETAILS,
    .examples = "dray scheduled get reminders cart-7",
    .operands = {ADMIN_TOPIC_OPERAND, {.name = "ID"}},
    .flags = FLAGS(&options_flag_key, &display_flag_raw, &display_flag_no_newline, &flag_json),
    .uses_server = true,
    .stops_itself = true,
    .run = run_get,
};

static bool run_rm(struct call *call, struct error *error)
{
    g_autoptr(GString) path = path_of(call);
    struct request request = {
        .method = "DELETE",
        .topic = call_operand(call, 0),
        .path = path->str,
    };
    if (!client_send(call->client, request, NULL, error))
        return explain_failure(call, error);
    print_line("Cancelled \"%s\" in \"%s\".", call_operand(call, 1), request.topic);
    return true;
}

const struct verb verb_scheduled_rm = {
    .group = "scheduled",
    .name = "rm",
    .alias = "cancel",
    .summary = "Cancel a scheduled message",
    .details = NAME_DETAILS,
    .examples = "dray scheduled rm reminders cart-7",
    .operands = {ADMIN_TOPIC_OPERAND, {.name = "ID"}},
    .flags = FLAGS(&options_flag_key),
    .uses_server = true,
    .run = run_rm,
};
