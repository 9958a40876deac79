/* pending.c: listing the messages that a consumer has started on and not finished. */
#include "base/base64.h"
#include "cli/admin.h"
#include "cli/moment.h"
#include "cli/print.h"
#include "cli/verbs/verbs.h"

#include <inttypes.h>

#define SUMMARY "List the oldest messages that are begun and not settled"
#define DETAILS                                                                                    \
    "These are leased, ready again, delayed by a retry, blocked behind their key, or\n"            \
    "exhausted and about to be dead letters. The untouched backlog is not listed."

static const struct flag max_flag = {
    .name = "max",
    .kind = FLAG_NUMBER,
    .placeholder = "N",
    .help = "List at most this many",
    .fallback = "100",
    .min = 1,
    .max = CLIENT_MAX_BATCH,
};

/* Made printable here, as a key may hold a NUL. */
static char *key_of(const json_t *message)
{
    const json_t *field = json_object_get(message, "key");
    struct slice key = slice_of(json_string_value(field), json_string_length(field));
    struct buffer room = {0};
    if (g_str_equal(admin_text(message, "key_encoding"), "base64"))
        base64_decode(key, buffer_reserve(&room, key.size), &key);
    char *text = print_escape(key);
    buffer_free(&room);
    return text;
}

static void print_messages(const json_t *messages)
{
    struct table *table = table_create(">><<><");
    TABLE_ADD_ROW(table, "PARTITION", "OFFSET", "KEY", "STATE", "DELIVERIES", "NEXT ATTEMPT");
    uint64_t now_ms = moment_now_ms();
    size_t index = 0;
    const json_t *message = NULL;
    json_array_foreach (messages, index, message) {
        g_autofree char *key = key_of(message);
        uint64_t next_ms = admin_number(message, "next_attempt_at_ms");
        TABLE_ADD_ROW(table, admin_digits(message, "partition").text,
                      admin_digits(message, "offset").text, key, admin_text(message, "state"),
                      admin_digits(message, "deliveries").text,
                      next_ms > 0 ? format_relative(next_ms, now_ms).text : "");
    }
    table_print(table);
}

static bool list_pending(struct call *call, const char *consumer, struct error *error)
{
    uint64_t max = call_number(call, &max_flag);
    g_autofree char *path = g_strdup_printf("/pending?max=%" PRIu64, max);
    struct request request = {.topic = call_operand(call, 0), .consumer = consumer, .path = path};
    json_auto_t *messages = admin_fetch_list(call->client, request, "messages", error);
    if (messages == NULL)
        return false;
    admin_print_list(call, messages, print_messages,
                     "Nothing is pending. Messages that no worker has taken yet are not listed.");
    if (json_array_size(messages) == max && !call_has(call, &max_flag))
        print_note("There may be more. To list up to %d, add --max.", CLIENT_MAX_BATCH);
    return true;
}

static bool run_for_topic(struct call *call, struct error *error)
{
    return list_pending(call, call_text(call, &admin_flag_consumer), error);
}

const struct verb verb_topic_pending = {
    .group = "topic",
    .name = "pending",
    .summary = SUMMARY,
    .details = DETAILS,
    .examples = "dray topic pending orders\n"
                "dray topic pending orders --consumer billing --max 10",
    .operands = {ADMIN_TOPIC_OPERAND},
    .flags = FLAGS(&admin_flag_consumer, &max_flag, &flag_json),
    .uses_server = true,
    .run = run_for_topic,
};

static bool run_for_consumer(struct call *call, struct error *error)
{
    return list_pending(call, call_operand(call, 1), error);
}

const struct verb verb_consumer_pending = {
    .group = "consumer",
    .name = "pending",
    .summary = SUMMARY,
    .details = DETAILS,
    .examples = "dray consumer pending orders billing",
    .operands = {ADMIN_TOPIC_OPERAND, ADMIN_CONSUMER_OPERAND},
    .flags = FLAGS(&max_flag, &flag_json),
    .uses_server = true,
    .run = run_for_consumer,
};
