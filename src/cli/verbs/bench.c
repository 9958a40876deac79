/* bench.c: measuring a broker's throughput and latency. */
#include "cli/admin.h"
#include "cli/format.h"
#include "cli/load.h"
#include "cli/print.h"
#include "cli/sample.h"
#include "cli/table.h"
#include "cli/verbs/verbs.h"

#include <inttypes.h>

#define MAX_BATCH_BYTES (15 * MIB) /* of payloads, which leaves room for the JSON around them */

static const struct flag count_flag = {
    .name = "count",
    .letter = 'n',
    .kind = FLAG_NUMBER,
    .placeholder = "N",
    .help = "How many messages",
    .fallback = "10000",
    .min = 1,
    .max = 1000000000,
};
static const struct flag size_flag = {
    .name = "size",
    .kind = FLAG_SIZE,
    .placeholder = "SIZE",
    .help = "Bytes in each message",
    .fallback = "256",
    .min = SAMPLE_MIN_BYTES,
    .max = CLIENT_MAX_PAYLOAD_BYTES,
};
static const struct flag workers_flag = {
    .name = "workers",
    .kind = FLAG_NUMBER,
    .placeholder = "N",
    .help = "Connections at work at once",
    .fallback = "8",
    .min = 1,
    .max = 256,
};
static const struct flag batch_flag = {
    .name = "batch",
    .kind = FLAG_NUMBER,
    .placeholder = "N",
    .help = "Messages in each request",
    .fallback = "1",
    .min = 1,
    .max = CLIENT_MAX_BATCH,
};
static const struct flag consume_flag = {
    .name = "consume",
    .help = "Then consume and ack them all, checking every byte",
};

static uint64_t per_second(uint64_t amount, const struct load_result *result)
{
    return (uint64_t)((double)amount * G_USEC_PER_SEC / (double)MAX(result->duration_us, 1));
}

static uint64_t rate_of(const struct load_result *result)
{
    return per_second(result->messages + result->left_over, result);
}

static json_int_t percentile_us(const struct load_result *result, unsigned per_mille)
{
    return (json_int_t)latency_percentile_us(&result->latency, per_mille);
}

static json_t *result_as_json(const struct load_result *result)
{
    return json_pack("{s:I, s:I, s:I, s:{s:I, s:I, s:I, s:I, s:I}}", "messages",
                     (json_int_t)result->messages, "duration_us", (json_int_t)result->duration_us,
                     "messages_per_second", (json_int_t)rate_of(result), "latency_us", "p50",
                     percentile_us(result, 500), "p90", percentile_us(result, 900), "p99",
                     percentile_us(result, 990), "p999", percentile_us(result, 999), "max",
                     percentile_us(result, 1000));
}

static struct formatted percentile(const struct load_result *result, unsigned per_mille)
{
    return format_latency(latency_percentile_us(&result->latency, per_mille));
}

static void add_row(struct table *table, const char *name, const struct load_plan *plan,
                    const struct load_result *result)
{
    TABLE_ADD_ROW(table, name, format_count(rate_of(result)).text,
                  format_size(rate_of(result) * plan->size_bytes).text,
                  percentile(result, 500).text, percentile(result, 900).text,
                  percentile(result, 990).text, percentile(result, 999).text,
                  percentile(result, 1000).text);
}

/* `consumed` may be NULL. */
static void print_results(const struct load_plan *plan, const struct load_result *produced,
                          const struct load_result *consumed)
{
    print_line("%s of %s, from %s, %" PRIu64 " a request",
               format_quantity(plan->count, "message").text, format_size(plan->size_bytes).text,
               format_quantity(plan->workers, "worker").text, plan->batch);
    putchar('\n');
    struct table *table = table_create("<>>>>>>>");
    TABLE_ADD_ROW(table, "", "MSG/S", "DATA/S", "P50", "P90", "P99", "P99.9", "MAX");
    add_row(table, "produce", plan, produced);
    if (consumed != NULL)
        add_row(table, "consume", plan, consumed);
    table_print(table);
    if (consumed == NULL)
        return;
    putchar('\n');
    print_line("Verified: all %s came back unchanged, %s of them more than once.",
               format_count(consumed->messages).text,
               consumed->redelivered > 0 ? format_count(consumed->redelivered).text : "none");
    if (consumed->left_over > 0)
        print_line("It also consumed %s left by earlier runs.",
                   format_quantity(consumed->left_over, "message").text);
}

static bool measure(const struct load_plan *plan, struct error *error)
{
    struct load_result phases[2];
    struct load_result *produced = &phases[0];
    struct load_result *consumed = call_has(plan->call, &consume_flag) ? &phases[1] : NULL;
    if (!load_produce(plan, produced, error) ||
        (consumed != NULL && !load_consume(plan, consumed, error)))
        return false;
    if (!call_has(plan->call, &flag_json)) {
        print_results(plan, produced, consumed);
        return true;
    }
    json_auto_t *results = json_pack("{s:o, s:o*}", "produce", result_as_json(produced), "consume",
                                     consumed != NULL ? result_as_json(consumed) : NULL);
    print_json(results);
    return true;
}

static bool measure_on_scratch_topic(struct load_plan plan, struct error *error)
{
    struct client *client = plan.call->client;
    g_autofree char *name = g_strdup_printf("bench-%08" PRIx32, plan.run);
    plan.topic = name;
    json_auto_t *settings = json_pack("{s:s, s:I}", "name", name, "max_in_flight_per_partition",
                                      (json_int_t)plan.workers * (json_int_t)plan.batch);
    struct request create = {.method = "POST", .path = "/v1/topics"};
    json_auto_t *topic = client_exchange(client, create, settings, error);
    if (topic == NULL)
        return false;
    bool measured = measure(&plan, error);
    struct request delete = {.method = "DELETE", .topic = name};
    if (!client_send(client, delete, NULL, &(struct error){0}))
        print_note("dray: could not delete the scratch topic; to do so: dray topic rm %s", name);
    return measured;
}

static bool run(struct call *call, struct error *error)
{
    struct load_plan plan = {
        .call = call,
        .topic = call_operand(call, 0),
        .run = g_random_int(),
        .count = call_number(call, &count_flag),
        .size_bytes = call_number(call, &size_flag),
        .workers = call_number(call, &workers_flag),
        .batch = call_number(call, &batch_flag),
    };
    plan.batch = MIN(plan.batch, MAX_BATCH_BYTES / plan.size_bytes);
    if (plan.topic == NULL)
        return measure_on_scratch_topic(plan, error);
    json_auto_t *details = admin_describe_topic(call->client, plan.topic, error);
    return details != NULL && measure(&plan, error);
}

const struct verb verb_bench = {
    .name = "bench",
    .summary = "Measure throughput and latency",
    .details = "Without TOPIC, it makes a scratch topic and deletes it afterwards. Latency is\n"
               "that of one produce request, or of one consume request and its ack.",
    .examples = "dray bench --consume\n"
                "dray bench --count 1000000 --batch 100 --size 1KiB --consume",
    .operands = {{.name = "TOPIC", .optional = true, .suggest = suggest_topics}},
    .flags = FLAGS(&count_flag, &size_flag, &workers_flag, &batch_flag, &consume_flag, &flag_json),
    .uses_server = true,
    .stops_itself = true,
    .run = run,
};
