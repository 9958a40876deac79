/* topic_show.c: the verbs that list and describe topics. */
#include "cli/admin.h"
#include "cli/format.h"
#include "cli/print.h"
#include "cli/table.h"
#include "cli/verbs/verbs.h"

static struct formatted retention_of(const json_t *topic)
{
    if (g_str_equal(admin_text(topic, "retention_policy"), "acked"))
        return (struct formatted){"until acked"};
    uint64_t retention_ms = admin_number(topic, "retention_ms");
    return retention_ms > 0 ? format_duration(retention_ms) : (struct formatted){"forever"};
}

static struct formatted size_cap_of(const json_t *topic)
{
    uint64_t bytes = admin_number(topic, "retention_bytes");
    return bytes > 0 ? format_size(bytes) : (struct formatted){"none"};
}

static struct formatted optional_duration_of(const json_t *topic, const char *field)
{
    uint64_t duration_ms = admin_number(topic, field);
    return duration_ms > 0 ? format_duration(duration_ms) : (struct formatted){"none"};
}

static struct formatted visibility_of(const json_t *topic)
{
    return format_duration(admin_number(topic, "visibility_timeout_ms"));
}

static struct formatted creation_of(const json_t *topic)
{
    return format_time(admin_number(topic, "created_at") * SECOND_MS);
}

static struct formatted number_of(const json_t *object, const char *field)
{
    return format_number(admin_number(object, field));
}

static void print_topics(const json_t *topics)
{
    struct table *table = table_create("<><<<<");
    TABLE_ADD_ROW(table, "TOPIC", "PARTITIONS", "RETENTION", "SIZE CAP", "VISIBILITY", "CREATED");
    size_t index = 0;
    const json_t *topic = NULL;
    json_array_foreach (topics, index, topic)
        TABLE_ADD_ROW(table, admin_text(topic, "name"), number_of(topic, "partitions").text,
                      retention_of(topic).text, size_cap_of(topic).text, visibility_of(topic).text,
                      creation_of(topic).text);
    table_print(table);
}

static bool run_ls(struct call *call, struct error *error)
{
    json_auto_t *topics = admin_list_topics(call->client, error);
    if (topics == NULL)
        return false;
    if (call_has(call, &flag_json))
        print_json(topics);
    else if (json_array_size(topics) == 0)
        print_note("There are no topics. To add one: dray topic add TOPIC");
    else
        print_topics(topics);
    return true;
}

const struct verb verb_topic_ls = {
    .group = "topic",
    .name = "ls",
    .alias = "list",
    .summary = "List the topics and their settings",
    .examples = "dray topic ls",
    .flags = FLAGS(&flag_json),
    .uses_server = true,
    .run = run_ls,
};

static void print_summary(const json_t *topic)
{
    struct topic_usage usage = admin_topic_usage(topic);
    uint64_t age_ms = admin_number(json_object_get(topic, "counts"), "oldest_ready_age_ms");
    uint64_t rounded_ms = age_ms < SECOND_MS ? age_ms : age_ms - age_ms % SECOND_MS;

    struct table *table = table_create("<<");
    TABLE_ADD_ROW(table, "Topic", admin_text(topic, "name"));
    TABLE_ADD_ROW(table, "Created", creation_of(topic).text);
    TABLE_ADD_ROW(table, "Retention", retention_of(topic).text);
    TABLE_ADD_ROW(table, "Size cap", size_cap_of(topic).text);
    TABLE_ADD_ROW(table, "Visibility", visibility_of(topic).text);
    TABLE_ADD_ROW(table, "Time to live", optional_duration_of(topic, "ttl_ms").text);
    TABLE_ADD_ROW(table, "Dedupe window", optional_duration_of(topic, "dedupe_window_ms").text);
    TABLE_ADD_ROW(table, "Max in flight", number_of(topic, "max_in_flight_per_partition").text);
    TABLE_ADD_ROW(table, "", "");
    TABLE_ADD_ROW(table, "Ready", format_count(usage.ready).text);
    if (usage.ready > 0)
        TABLE_ADD_ROW(table, "Longest wait", format_duration(rounded_ms).text);
    TABLE_ADD_ROW(table, "Leased", format_count(usage.leased).text);
    TABLE_ADD_ROW(table, "Stored", format_count(usage.messages).text);
    TABLE_ADD_ROW(table, "Size", format_size(usage.size_bytes).text);
    table_print(table);
}

static void print_partitions(const json_t *topic)
{
    struct table *table = table_create(">>>><");
    TABLE_ADD_ROW(table, "PARTITION", "OLDEST OFFSET", "NEXT OFFSET", "SIZE", "NODE");
    size_t index = 0;
    const json_t *partition = NULL;
    json_array_foreach (json_object_get(topic, "partition_stats"), index, partition)
        TABLE_ADD_ROW(table, number_of(partition, "index").text,
                      number_of(partition, "oldest_offset").text,
                      number_of(partition, "high_watermark").text,
                      format_size(admin_number(partition, "size_bytes")).text,
                      admin_text(partition, "owner_node"));
    table_print(table);
}

static bool run_info(struct call *call, struct error *error)
{
    json_auto_t *topic = admin_describe_topic(call->client, call_operand(call, 0), error);
    if (topic == NULL)
        return false;
    if (call_has(call, &flag_json)) {
        print_json(topic);
    } else {
        print_summary(topic);
        putchar('\n');
        print_partitions(topic);
    }
    return true;
}

const struct verb verb_topic_info = {
    .group = "topic",
    .name = "info",
    .alias = "show",
    .summary = "Show a topic's settings, backlog and partitions",
    .examples = "dray topic info orders\n"
                "dray topic info orders --json | jq .counts.ready",
    .operands = {ADMIN_TOPIC_OPERAND},
    .flags = FLAGS(&flag_json),
    .uses_server = true,
    .run = run_info,
};
