/* consumer_show.c: the verbs that list consumers, and say why one is not moving. */
#include "cli/admin.h"
#include "cli/delivery.h"
#include "cli/moment.h"
#include "cli/print.h"
#include "cli/verbs/verbs.h"

static const struct stall {
    const char *name; /* the API's */
    const char *label;
    const char *explanation;
    const char *purpose;
    const char *verb; /* that serves the purpose, given the topic and the consumer */
} stalls[] = {
    {"paused", "paused", "It is paused, so its workers get nothing.", "To resume it",
     "consumer resume"},
    {"no_workers", "no workers", "Messages are ready, but no worker is asking for them.", NULL,
     NULL},
    {"in_flight_cap", "in-flight cap",
     "Its workers hold as many leases as --max-in-flight allows, and must settle some.",
     "To see what they hold", "consumer pending"},
    {"blocked_keys", "blocked keys",
     "Each waiting message is behind one of its key that is leased or backing off.", "To see which",
     "consumer pending"},
    {"unsettled_cap", "unsettled cap",
     "It tracks as many unsettled messages as it may, and takes no more until some settle.",
     "To see the oldest", "consumer pending"},
    {"owner_down", "owner down",
     "A node that holds some of its partitions does not answer, so those are not counted.", NULL,
     NULL},
};

/* Its label is empty if the consumer is not stalled. */
static struct stall stall_of(const json_t *consumer)
{
    const char *name = admin_text(consumer, "stalled_by");
    for (size_t i = 0; i < G_N_ELEMENTS(stalls); i++) {
        if (g_str_equal(stalls[i].name, name))
            return stalls[i];
    }
    return (struct stall){.label = name, .explanation = name};
}

/* The caller frees it. */
static char *state_of(const json_t *consumer)
{
    const char *label = stall_of(consumer).label;
    if (admin_is_on(consumer, "paused"))
        return g_strdup("paused");
    return label[0] != '\0' ? g_strconcat("stalled: ", label, NULL) : g_strdup("ok");
}

static struct formatted last_poll_of(const json_t *consumer)
{
    uint64_t polled_ms = admin_number(consumer, "last_poll_at_ms");
    uint64_t waiting = admin_number(consumer, "waiting_polls");
    if (waiting > 0)
        return format_text("%s waiting", format_count(waiting).text);
    return polled_ms > 0 ? format_relative(polled_ms, moment_now_ms()) : (struct formatted){"none"};
}

static void print_consumers(const json_t *consumers)
{
    struct table *table = table_create("<>>>><<<");
    TABLE_ADD_ROW(table, "CONSUMER", "READY", "LEASED", "DELAYED", "BLOCKED", "LAST POLL", "STATE",
                  "FILTER");
    size_t index = 0;
    const json_t *consumer = NULL;
    json_array_foreach (consumers, index, consumer) {
        const json_t *counts = json_object_get(consumer, "counts");
        g_autofree char *state = state_of(consumer);
        TABLE_ADD_ROW(table, admin_text(consumer, "name"), admin_count(counts, "ready").text,
                      admin_count(counts, "leased").text, admin_count(counts, "delayed").text,
                      admin_count(counts, "blocked").text, last_poll_of(consumer).text, state,
                      admin_text(consumer, "filter"));
    }
    table_print(table);
}

static bool run_ls(struct call *call, struct error *error)
{
    struct request request = {.topic = call_operand(call, 0), .path = "/consumers"};
    json_auto_t *consumers = admin_fetch_list(call->client, request, "consumers", error);
    if (consumers == NULL)
        return false;
    admin_print_list(call, consumers, print_consumers,
                     "It has no consumers. To add one: dray consumer add TOPIC CONSUMER");
    return true;
}

const struct verb verb_consumer_ls = {
    .group = "consumer",
    .name = "ls",
    .alias = "list",
    .summary = "List a topic's consumers and their backlogs",
    .examples = "dray consumer ls orders",
    .operands = {ADMIN_TOPIC_OPERAND},
    .flags = FLAGS(&flag_json),
    .uses_server = true,
    .run = run_ls,
};

static void print_summary(const json_t *consumer)
{
    const char *start = admin_text(consumer, "start");
    g_autofree char *state = state_of(consumer);
    struct table *table = table_create("<<");
    TABLE_ADD_ROW(table, admin_is_on(consumer, "ephemeral") ? "Ephemeral consumer" : "Consumer",
                  admin_text(consumer, "name"));
    TABLE_ADD_ROW(table, "Topic", admin_text(consumer, "topic"));
    if (admin_number(consumer, "created_at_ms") > 0)
        TABLE_ADD_ROW(table, "Created", format_time(admin_number(consumer, "created_at_ms")).text);
    TABLE_ADD_ROW(table, "Start",
                  start[0] != '\0' ? start : format_time(admin_number(consumer, "start")).text);
    admin_add_text_row(table, "Filter", consumer, "filter");
    if (admin_number(consumer, "inactive_ms") > 0)
        TABLE_ADD_ROW(table, "Deleted if unused", admin_duration(consumer, "inactive_ms").text);
    delivery_add_settings(table, consumer);
    TABLE_ADD_ROW(table, "", "");
    delivery_add_counts(table, consumer);
    TABLE_ADD_ROW(table, "Last poll", last_poll_of(consumer).text);
    TABLE_ADD_ROW(table, "State", state);
    table_print(table);
}

static void print_stall(const struct client *client, struct request request, struct stall stall)
{
    putchar('\n');
    print_line("%s", stall.explanation);
    if (stall.verb != NULL) {
        g_autofree char *command =
            client_command(client, stall.verb, WORDS(request.topic, request.consumer));
        print_line("%s: %s", stall.purpose, command);
    }
}

static bool run_info(struct call *call, struct error *error)
{
    struct request request = {.topic = call_operand(call, 0), .consumer = call_operand(call, 1)};
    json_auto_t *consumer = client_exchange(call->client, request, NULL, error);
    if (consumer == NULL)
        return false;
    if (call_has(call, &flag_json)) {
        print_json(consumer);
        return true;
    }
    print_summary(consumer);
    struct stall stall = stall_of(consumer);
    if (stall.label[0] != '\0')
        print_stall(call->client, request, stall);
    return true;
}

const struct verb verb_consumer_info = {
    .group = "consumer",
    .name = "info",
    .alias = "show",
    .summary = "Show a consumer's settings and backlog, and what stalls it",
    .examples = "dray consumer info orders default\n"
                "dray consumer info orders billing --json | jq .stalled_by",
    .operands = {ADMIN_TOPIC_OPERAND, ADMIN_CONSUMER_OPERAND},
    .flags = FLAGS(&flag_json),
    .uses_server = true,
    .run = run_info,
};
