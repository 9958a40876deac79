/* pub.c: publishing one message, copies of it, or a stream of lines. */
#include "cli/admin.h"
#include "cli/failure.h"
#include "cli/input.h"
#include "cli/lines.h"
#include "cli/options.h"
#include "cli/print.h"
#include "cli/publisher.h"
#include "cli/verbs/verbs.h"

#include <poll.h>
#include <unistd.h>

enum {
    MESSAGE_OPERAND = 1,
};

static const struct flag lines_flag = {.name = "lines", .help = "Publish each line as a message"};
static const struct flag partition_flag = {
    .name = "partition",
    .kind = FLAG_NUMBER,
    .placeholder = "N",
    .help = "Publish to this partition",
};
static const struct flag id_flag = {
    .name = "id",
    .kind = FLAG_TEXT,
    .placeholder = "ID",
    .help = "Sent again with this id, it is stored only once",
};
static const struct flag count_flag = {
    .name = "count",
    .letter = 'n',
    .kind = FLAG_NUMBER,
    .placeholder = "N",
    .help = "Publish this many copies",
    .fallback = "1",
    .min = 1,
};
static const struct flag rate_flag = {
    .name = "rate",
    .kind = FLAG_NUMBER,
    .placeholder = "N",
    .help = "The most messages a second; 0 for no limit",
    .fallback = "0",
};

static bool publish_copies(const struct call *call, struct publisher *publisher,
                           struct error *error)
{
    struct buffer payload = {0};
    bool is_going = input_read_message(call, MESSAGE_OPERAND, &payload, error);
    if (!is_going && error->code == ERROR_TOO_LARGE)
        failure_advise(error, "To publish each line as a message, add --lines.");
    for (uint64_t left = call_number(call, &count_flag); is_going && left > 0; left--)
        is_going = publisher_add(publisher, buffer_slice(&payload), 0, error);
    buffer_free(&payload);
    return is_going && publisher_flush(publisher, error);
}

/* What came before a bad line is stored, so that the user can go on from that line. */
static bool fail_after_flush(struct publisher *publisher, struct error *error)
{
    publisher_flush(publisher, error);
    return false;
}

static bool publish_lines(struct publisher *publisher, struct input *input, struct lines *lines,
                          struct error *error)
{
    while (!lines->ended) {
        /* A batch waits to fill up only while more input is there for the taking. */
        if (!stop_wait_for(input->stop, input->fd, POLLIN, 0) && !publisher_flush(publisher, error))
            return false;
        if (!input_read_chunk(input, error))
            return fail_after_flush(publisher, error);
        lines_feed(lines, buffer_slice(&input->chunk));
        lines->ended = input->chunk.size == 0;

        struct slice line;
        enum lines_result result;
        while ((result = lines_next(lines, &line, error)) == LINES_LINE) {
            if (!publisher_add(publisher, line, lines->number, error))
                return false;
        }
        if (result == LINES_ERROR)
            return fail_after_flush(publisher, error);
    }
    return publisher_flush(publisher, error);
}

static bool publish(const struct call *call, struct publisher *publisher, struct lines *lines,
                    struct error *error)
{
    if (input_message_operand(call, MESSAGE_OPERAND) == NULL &&
        !publisher_check_topic(publisher, error))
        return false;
    if (!call_has(call, &lines_flag))
        return publish_copies(call, publisher, error);
    struct input input;
    bool published = input_open(&input, call, "Type a message a line. Ctrl-D ends.", error) &&
                     publish_lines(publisher, &input, lines, error);
    input_close(&input);
    return published;
}

static bool check_flags(const struct call *call, struct error *error)
{
    if ((call_operand(call, MESSAGE_OPERAND) != NULL && call_has(call, &input_flag_file)) ||
        (input_message_operand(call, MESSAGE_OPERAND) != NULL && call_has(call, &lines_flag)))
        return error_set(error, ERROR_INVALID,
                         "a MESSAGE goes with neither --file nor --lines; to read a file, write "
                         "--file PATH");
    const char *id = call_text(call, &id_flag);
    if (id != NULL && (id[0] == '\0' || !g_utf8_validate(id, -1, NULL)))
        return error_set(error, ERROR_INVALID, "--id must be UTF-8, and not empty");
    return call_forbid_together(call, &lines_flag, &count_flag, error) &&
           call_forbid_together(call, &id_flag, &lines_flag, error) &&
           call_forbid_together(call, &id_flag, &count_flag, error);
}

/* `json` stays NULL if there are none. The caller frees it. */
static bool encode_headers(const struct call *call, char **json, struct error *error)
{
    json_auto_t *object = options_read_pairs(call, &options_flag_header, error);
    if (json_object_size(object) > 0)
        *json = json_dumps(object, JSON_COMPACT);
    return object != NULL;
}

static void report(const struct publisher *publisher, uint64_t blank_lines)
{
    if (publisher->duplicates > 0) {
        print_line("\"%s\" already had a message with this id, so nothing new was stored.",
                   publisher->topic);
        return;
    }
    g_autofree char *skipped =
        g_strconcat(", and skipped ", format_quantity(blank_lines, "blank line").text, NULL);
    print_line("Published %s (%s) to \"%s\"%s%s.",
               format_quantity(publisher->stored, "message").text,
               format_size(publisher->stored_bytes).text, publisher->topic,
               options_describe_timing(&publisher->envelope).text, blank_lines > 0 ? skipped : "");
}

static struct slice slice_or_empty(const char *text)
{
    return slice_of_string(text != NULL ? text : "");
}

static bool run(struct call *call, struct error *error)
{
    g_autofree char *headers = NULL;
    if (!check_flags(call, error) || !encode_headers(call, &headers, error))
        return false;
    struct publisher publisher = {
        .client = call->client,
        .stop = &call->stop,
        .topic = call_operand(call, 0),
        .envelope = {.has_partition = call_has(call, &partition_flag),
                     .partition = call_number(call, &partition_flag),
                     .id = slice_or_empty(call_text(call, &id_flag)),
                     .headers = slice_or_empty(headers)},
        .rate = call_number(call, &rate_flag),
        .shows_progress = !isatty(STDIN_FILENO) || call_has(call, &input_flag_file) ||
                          call_has(call, &count_flag),
    };
    if (!options_read(call, &publisher.envelope, error))
        return false;
    struct lines lines = {.max_line_bytes = CLIENT_MAX_PAYLOAD_BYTES};
    bool published = publish(call, &publisher, &lines, error);
    publisher_finish(&publisher);
    lines_free(&lines);
    if (!published)
        return publisher_advise(&publisher, error);
    report(&publisher, lines.blank_count);
    return true;
}

const struct verb verb_pub = {
    .name = "pub",
    .alias = "publish",
    .summary = "Publish messages",
    .details = "Without MESSAGE, it publishes all of --file or standard input as one message.\n"
               "A MESSAGE of - also means standard input.\n"
               "With --lines, each line that is not blank is a message, without its LF or CRLF.\n"
               "It succeeds only once every message is safely on the broker's disk.",
    .examples = "dray pub orders '{\"id\":1}' --key customer-7\n"
                "dray pub reminders '{\"cart\":7}' --delay 1h --id cart-7\n"
                "dray pub orders --lines < orders.jsonl\n"
                "tail -F app.log | dray pub logs --lines",
    .operands = {ADMIN_TOPIC_OPERAND, {.name = "MESSAGE", .optional = true}},
    .flags = FLAGS(&lines_flag, &input_flag_file, &options_flag_key, &partition_flag, &id_flag,
                   OPTIONS_FLAGS, &count_flag, &rate_flag),
    .uses_server = true,
    .stops_itself = true,
    .run = run,
};
