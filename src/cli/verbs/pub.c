/* pub.c: publishing one message, copies of it, or a stream of lines. */
#include "cli/admin.h"
#include "cli/failure.h"
#include "cli/format.h"
#include "cli/lines.h"
#include "cli/print.h"
#include "cli/publisher.h"
#include "cli/verbs/verbs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#define READ_BYTES (64 * KIB)

static const struct flag lines_flag = {.name = "lines", .help = "Publish each line as a message"};
static const struct flag file_flag = {
    .name = "file",
    .letter = 'f',
    .kind = FLAG_PATH,
    .placeholder = "PATH",
    .help = "Read this file rather than standard input",
};
static const struct flag key_flag = {
    .name = "key",
    .letter = 'k',
    .kind = FLAG_TEXT,
    .placeholder = "KEY",
    .help = "Messages with one key go to one partition",
};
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
static const struct flag ttl_flag = {
    .name = "ttl",
    .kind = FLAG_DURATION,
    .placeholder = "DURATION",
    .help = "Deliver it no later than this",
    .min = 1,
};
static const struct flag header_flag = {
    .name = "header",
    .letter = 'H',
    .kind = FLAG_TEXTS,
    .placeholder = "NAME=VALUE",
    .help = "Add a header; may be repeated",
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

struct input {
    int fd;
    const char *name;
    const struct stop *stop;
    struct buffer chunk; /* what was read last; empty at the end */
};

static bool read_chunk(struct input *input, struct error *error)
{
    ssize_t size = -1;
    while (size < 0) {
        if (!stop_wait_for(input->stop, input->fd, POLLIN, NEVER))
            return error_set(error, ERROR_CANCELLED, "interrupted");
        input->chunk.size = 0;
        size = read(input->fd, buffer_reserve(&input->chunk, READ_BYTES), READ_BYTES);
        if (size < 0 && errno != EINTR && errno != EAGAIN)
            return error_set_errno(error, errno, "reading %s", input->name);
    }
    input->chunk.size = (size_t)size;
    return true;
}

static bool read_whole(struct input *input, struct buffer *payload, struct error *error)
{
    do {
        if (!read_chunk(input, error))
            return false;
        buffer_append(payload, buffer_slice(&input->chunk));
        if (payload->size > CLIENT_MAX_PAYLOAD_BYTES) {
            error_set(error, ERROR_TOO_LARGE, "%s is larger than a message may be (%s)",
                      input->name, format_size(CLIENT_MAX_PAYLOAD_BYTES).text);
            return failure_advise(error, "To publish each line as a message, add --lines.");
        }
    } while (input->chunk.size > 0);
    return payload->size > 0 ||
           error_set(error, ERROR_INVALID, "%s is empty, and a message may not be", input->name);
}

static bool publish_copies(struct publisher *publisher, struct slice payload, uint64_t count,
                           struct error *error)
{
    for (uint64_t i = 0; i < count; i++) {
        if (!publisher_add(publisher, payload, 0, error))
            return false;
    }
    return publisher_flush(publisher, error);
}

static bool publish_whole(struct publisher *publisher, struct input *input, uint64_t count,
                          struct error *error)
{
    struct buffer payload = {0};
    bool published = read_whole(input, &payload, error) &&
                     publish_copies(publisher, buffer_slice(&payload), count, error);
    buffer_free(&payload);
    return published;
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
        if (!read_chunk(input, error))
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

static bool open_input(const struct call *call, struct input *input, struct error *error)
{
    const char *path = call_text(call, &file_flag);
    if (path != NULL && !g_str_equal(path, "-")) {
        input->name = path;
        /* Opening a named pipe must not block while signals are held back. */
        input->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        return input->fd >= 0 || error_set_errno(error, errno, "opening %s", path);
    }
    if (isatty(STDIN_FILENO))
        print_note(call_has(call, &lines_flag)
                       ? "Type a message a line. Ctrl-D ends."
                       : "Type the message. Ctrl-D on a new line sends it.");
    else if (call_has(call, &flag_password_stdin))
        return error_set(error, ERROR_INVALID,
                         "standard input cannot hold both the password and the message: use "
                         "--file or DRAY_PASS");
    return true;
}

/* NULL if it is to be read, as "-" also asks. */
static const char *message_of(const struct call *call)
{
    const char *operand = call_operand(call, 1);
    return g_strcmp0(operand, "-") == 0 ? NULL : operand;
}

static bool publish(const struct call *call, struct publisher *publisher, struct lines *lines,
                    struct error *error)
{
    const char *message = message_of(call);
    uint64_t count = call_number(call, &count_flag);
    if (message != NULL)
        return publish_copies(publisher, slice_of_string(message), count, error);

    struct input input = {.fd = STDIN_FILENO, .name = "standard input", .stop = &call->stop};
    bool published = publisher_check_topic(publisher, error) && open_input(call, &input, error) &&
                     (call_has(call, &lines_flag) ? publish_lines(publisher, &input, lines, error)
                                                  : publish_whole(publisher, &input, count, error));
    if (input.fd > STDIN_FILENO)
        close(input.fd);
    buffer_free(&input.chunk);
    return published;
}

static bool check_flags(const struct call *call, struct error *error)
{
    if ((call_operand(call, 1) != NULL && call_has(call, &file_flag)) ||
        (message_of(call) != NULL && call_has(call, &lines_flag)))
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
    json_auto_t *object = json_object();
    for (GStrv text = call_texts(call, &header_flag); text != NULL && *text != NULL; text++) {
        g_auto(GStrv) parts = g_strsplit(*text, "=", 2);
        if (g_strv_length(parts) != 2 || json_object_get(object, parts[0]) != NULL ||
            json_object_set_new(object, parts[0], json_string(parts[1])) != 0)
            return error_set(error, ERROR_INVALID,
                             "--header: \"%s\" is not NAME=VALUE, in UTF-8 and with a new name",
                             *text);
    }
    if (json_object_size(object) > 0)
        *json = json_dumps(object, JSON_COMPACT);
    return true;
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
    print_line("Published %s (%s) to \"%s\"%s.", format_quantity(publisher->stored, "message").text,
               format_size(publisher->stored_bytes).text, publisher->topic,
               blank_lines > 0 ? skipped : "");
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
        .envelope = {.key = slice_or_empty(call_text(call, &key_flag)),
                     .has_partition = call_has(call, &partition_flag),
                     .partition = call_number(call, &partition_flag),
                     .id = slice_or_empty(call_text(call, &id_flag)),
                     .ttl_ms = call_number(call, &ttl_flag),
                     .headers = slice_or_empty(headers)},
        .rate = call_number(call, &rate_flag),
        .shows_progress =
            !isatty(STDIN_FILENO) || call_has(call, &file_flag) || call_has(call, &count_flag),
    };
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
                "dray pub orders --lines < orders.jsonl\n"
                "tail -F app.log | dray pub logs --lines",
    .operands = {ADMIN_TOPIC_OPERAND, {.name = "MESSAGE", .optional = true}},
    .flags = FLAGS(&lines_flag, &file_flag, &key_flag, &partition_flag, &id_flag, &ttl_flag,
                   &header_flag, &count_flag, &rate_flag),
    .uses_server = true,
    .stops_itself = true,
    .run = run,
};
