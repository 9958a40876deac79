/* sub.c: consuming a topic. A message is acked only once its last byte is written. */
#include "cli/admin.h"
#include "cli/failure.h"
#include "cli/format.h"
#include "cli/peek.h"
#include "cli/print.h"
#include "cli/settle.h"
#include "cli/verbs/verbs.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    POLL_WAIT_MS = 10000,
    MAX_TEND_INTERVAL_MS = 1000,
    MIN_OUTAGE_MS = 1000, /* so that a very short --idle still outlasts a hiccup */
};

static const struct flag count_flag = {
    .name = "count",
    .letter = 'n',
    .kind = FLAG_NUMBER,
    .placeholder = "N",
    .help = "Stop after this many messages",
    .min = 1,
};
static const struct flag idle_flag = {
    .name = "idle",
    .kind = FLAG_DURATION,
    .placeholder = "DURATION",
    .help = "Stop when nothing has come for this long",
};
static const struct flag partition_flag = {
    .name = "partition",
    .kind = FLAG_NUMBER,
    .placeholder = "N",
    .help = "Read only this partition",
};
static const struct flag no_ack_flag = {
    .name = "no-ack",
    .help = "Leave messages leased; they return when that lapses",
};
static const struct flag peek_flag = {
    .name = "peek",
    .help = "Watch messages without taking them from consumers",
};
static const struct flag from_flag = {
    .name = "from",
    .kind = FLAG_TEXT,
    .placeholder = "START",
    .help = "Where --peek starts: earliest, an offset, or an age",
    .fallback = "latest",
    .choices = CHOICES("earliest", "latest"),
};

struct subscriber {
    struct reader *reader;
    bool acks;
    uint64_t tend_interval_ms; /* well within a lease */
    size_t acked;              /* of the batch in hand */
    struct buffer handles;
};

/* Of the batch's messages from `first` up to `end`. */
static struct request request_for(struct subscriber *subscriber, enum settle_action action,
                                  size_t first, size_t end)
{
    const struct reader *reader = subscriber->reader;
    return settle_request(reader->topic, action, reader->batch.messages + first, end - first,
                          &subscriber->handles);
}

static bool ack_printed(struct subscriber *subscriber, struct error *error)
{
    const struct reader *reader = subscriber->reader;
    size_t count = reader->display.printed - subscriber->acked;
    if (count == 0 || !subscriber->acks)
        return true;
    struct request request =
        request_for(subscriber, SETTLE_ACK, subscriber->acked, reader->display.printed);
    struct slice answer;
    struct error failure = {0};
    if (!client_insist(reader->call->client, request, reader->max_outage_ms, &answer, &failure)) {
        *error = failure;
        /* This is no clean stop, and an earlier try may have got through. */
        if (error->code == ERROR_CANCELLED || error->code == ERROR_UNAVAILABLE)
            error->code = ERROR_OUTCOME_UNKNOWN;
        return failure_advise(error, "The last %s printed may be delivered again.",
                              format_quantity(count, "message").text);
    }
    subscriber->acked += count;
    size_t refused = settle_count_refused(answer, count);
    if (refused > 0)
        print_note("dray: %s had no lease left to ack, and may be delivered again",
                   format_quantity(refused, "message").text);
    return true;
}

/* Releases or extends. If that fails the leases lapse, which loses nothing. */
static void settle_unprinted(struct subscriber *subscriber, enum settle_action action)
{
    const struct reader *reader = subscriber->reader;
    if (reader->display.printed < reader->batch.count)
        client_send(reader->call->client,
                    request_for(subscriber, action, reader->display.printed, reader->batch.count),
                    NULL, &(struct error){0});
}

static enum display_result deliver(struct subscriber *subscriber, struct error *error)
{
    struct reader *reader = subscriber->reader;
    subscriber->acked = 0;
    display_load(&reader->display, reader->batch.messages, reader->batch.count);
    enum display_result result = DISPLAY_SLOW;
    while (result == DISPLAY_SLOW) {
        result = display_flush(&reader->display, subscriber->tend_interval_ms, error);
        if (!ack_printed(subscriber, error))
            result = DISPLAY_FAILED;
        settle_unprinted(subscriber, result == DISPLAY_SLOW ? SETTLE_EXTEND : SETTLE_RELEASE);
    }
    reader_count_printed(reader);
    return result;
}

static bool poll_once(struct reader *reader, uint64_t max, uint64_t wait_ms, struct error *error)
{
    g_autoptr(GString) path = g_string_new(NULL);
    g_string_printf(path, "/consume?max=%" PRIu64 "&wait=%" PRIu64 "ms", max, wait_ms);
    g_string_append(path, "&consumer=");
    g_string_append_uri_escaped(path, call_text(reader->call, &admin_flag_consumer), NULL, false);
    /* Messages are printed in turn, so a run of one key keeps its order. */
    if (admin_is_on(reader->details, "ordered"))
        g_string_append_printf(path, "&max_per_key=%" PRIu64, max);
    if (call_has(reader->call, &partition_flag))
        g_string_append_printf(path, "&partition=%" PRIu64,
                               call_number(reader->call, &partition_flag));
    return reader_fetch(reader, path->str, wait_ms, error);
}

static bool meet_consumer(const struct reader *reader, uint64_t *lease_ms, struct error *error)
{
    struct client *client = reader->call->client;
    const char *name = call_text(reader->call, &admin_flag_consumer);
    struct request request = {.topic = reader->topic, .consumer = name};
    json_auto_t *consumer = reader_describe(reader, request, error);
    if (admin_is_on(consumer, "paused")) {
        g_autofree char *command =
            client_command(client, "consumer resume", WORDS(reader->topic, name));
        print_note("dray: consumer \"%s\" is paused. To resume it: %s", name, command);
    }
    *lease_ms = admin_number(consumer, "visibility_timeout_ms");
    return consumer != NULL;
}

static bool consume(struct reader *reader, struct error *error)
{
    uint64_t lease_ms = 0;
    if (!meet_consumer(reader, &lease_ms, error))
        return false;
    struct subscriber subscriber = {
        .reader = reader,
        .acks = !call_has(reader->call, &no_ack_flag),
        .tend_interval_ms = CLAMP(lease_ms / 3, 10, MAX_TEND_INTERVAL_MS),
    };
    enum display_result result = DISPLAY_DONE;
    while (result == DISPLAY_DONE) {
        uint64_t max = reader_appetite(reader, CLIENT_MAX_BATCH);
        uint64_t wait_ms = reader_patience_ms(reader, POLL_WAIT_MS);
        if (max == 0)
            break;
        if (!poll_once(reader, max, wait_ms, error))
            result = DISPLAY_FAILED;
        else if (reader->batch.count > 0)
            result = deliver(&subscriber, error);
        else if (wait_ms == 0)
            break;
    }
    buffer_free(&subscriber.handles);
    return result != DISPLAY_FAILED;
}

static bool follow(struct reader *reader, struct peek_start start, struct error *error)
{
    const struct call *call = reader->call;
    if (call_has(call, &count_flag))
        reader->wanted = call_number(call, &count_flag);
    if (call_has(call, &idle_flag))
        reader->idle_ms = call_number(call, &idle_flag);
    reader->max_outage_ms = MAX(reader->idle_ms, (uint64_t)MIN_OUTAGE_MS);
    bool peeks = call_has(call, &peek_flag);
    if (isatty(STDERR_FILENO) && !call_has(call, &count_flag) && !call_has(call, &idle_flag))
        print_note("%s \"%s\". Ctrl-C stops.", peeks ? "Watching" : "Consuming", reader->topic);
    if (!peeks)
        return consume(reader, error);
    uint64_t partition =
        call_has(call, &partition_flag) ? call_number(call, &partition_flag) : PEEK_ALL_PARTITIONS;
    return peek_follow(reader, start, partition, error);
}

/* Any way of ending is a success, unless it leaves a --count unmet that someone still waits for. */
static bool judge_ending(const struct reader *reader, struct error *error)
{
    const struct stop *stop = &reader->call->stop;
    bool is_signalled = stop_is_signalled(stop);
    bool pipe_closed = !is_signalled && stop_is_requested(stop);
    if (reader->wanted == UINT64_MAX || reader->printed >= reader->wanted || pipe_closed)
        return true;
    return error_set(error, is_signalled ? ERROR_CANCELLED : ERROR_TIMEOUT, "%s after %s of %s",
                     is_signalled ? "interrupted" : "nothing more came",
                     format_count(reader->printed).text,
                     format_quantity(reader->wanted, "message").text);
}

static bool run(struct call *call, struct error *error)
{
    struct peek_start start;
    if (call_has(call, &from_flag) && !call_has(call, &peek_flag))
        return error_set(error, ERROR_INVALID,
                         "--from needs --peek: a consumer goes on from where it was, unless it is "
                         "moved with dray consumer seek");
    if (!call_forbid_together(call, &peek_flag, &no_ack_flag, error) ||
        !call_forbid_together(call, &peek_flag, &admin_flag_consumer, error) ||
        !peek_parse_start(call_text(call, &from_flag), &start, error))
        return false;
    struct reader reader;
    bool ended = reader_open(&reader, call, &partition_flag, error) &&
                 (follow(&reader, start, error) || error->code == ERROR_CANCELLED) &&
                 judge_ending(&reader, error);
    reader_close(&reader);
    return ended;
}

const struct verb verb_sub = {
    .name = "sub",
    .alias = "subscribe",
    .summary = "Consume messages and print them, or watch with --peek",
    .details = "A message is acked once it is printed, and no other worker of that consumer gets\n"
               "it then. What could not be printed goes straight back, uncounted. It waits out a\n"
               "restart of the broker, but with --idle only for that long.",
    .examples = "dray sub orders\n"
                "dray sub orders --consumer billing\n"
                "dray sub orders --raw --idle 1s > orders.jsonl\n"
                "dray sub orders --peek --from 10m",
    .operands = {ADMIN_TOPIC_OPERAND},
    .flags = FLAGS(&admin_flag_consumer, &count_flag, &idle_flag, &display_flag_raw,
                   &display_flag_no_newline, &flag_json, &partition_flag, &no_ack_flag, &peek_flag,
                   &from_flag),
    .uses_server = true,
    .stops_itself = true,
    .run = run,
};
