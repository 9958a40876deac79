/* topic_show.c: the verbs that list and describe topics. */
#include "cli/admin.h"
#include "cli/delivery.h"
#include "cli/print.h"
#include "cli/verbs/verbs.h"

static const struct flag system_flag = {
    .name = "system",
    .help = "Also list the broker's own topics, _events and _audit",
};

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

static struct formatted creation_of(const json_t *topic)
{
    uint64_t created_ms = admin_number(topic, "created_at") * SECOND_MS;
    return created_ms > 0 ? format_time(created_ms) : (struct formatted){"built in"};
}

static struct formatted schema_of(const json_t *topic)
{
    uint64_t version = admin_number(topic, "schema_version");
    return version > 0 ? format_text("version %s", format_number(version).text)
                       : (struct formatted){"none"};
}

/* What sets it apart from a plain topic. The caller frees it. */
static char *traits_of(const json_t *topic)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    const char *remote = admin_text(json_object_get(topic, "remote"), "name");
    g_autofree char *child = g_strconcat("child of ", admin_text(topic, "parent"),
                                         remote[0] != '\0' ? " on the remote " : "", remote, NULL);
    if (admin_is_on(topic, "system"))
        g_strv_builder_add(builder, "system");
    if (admin_is_on(topic, "ordered"))
        g_strv_builder_add(builder, "ordered");
    if (json_array_size(json_object_get(topic, "children")) > 0)
        g_strv_builder_add(builder, "parent");
    if (admin_text(topic, "parent")[0] != '\0')
        g_strv_builder_add(builder, child);
    g_auto(GStrv) traits = g_strv_builder_end(builder);
    return g_strjoinv(", ", traits);
}

static void print_topics(const json_t *topics)
{
    struct table *table = table_create("<><<<<<");
    TABLE_ADD_ROW(table, "TOPIC", "PARTITIONS", "RETENTION", "SIZE CAP", "VISIBILITY", "CREATED",
                  "KIND");
    size_t index = 0;
    const json_t *topic = NULL;
    json_array_foreach (topics, index, topic) {
        g_autofree char *traits = traits_of(topic);
        TABLE_ADD_ROW(table, admin_text(topic, "name"), admin_digits(topic, "partitions").text,
                      retention_of(topic).text, size_cap_of(topic).text,
                      admin_duration(topic, "visibility_timeout_ms").text, creation_of(topic).text,
                      traits);
    }
    table_print(table);
}

static bool run_ls(struct call *call, struct error *error)
{
    json_auto_t *topics = admin_list_topics(call->client, call_has(call, &system_flag), error);
    if (topics == NULL)
        return false;
    admin_print_list(call, topics, print_topics,
                     "There are no topics. To add one: dray topic add TOPIC");
    return true;
}

const struct verb verb_topic_ls = {
    .group = "topic",
    .name = "ls",
    .alias = "list",
    .summary = "List the topics and their settings",
    .examples = "dray topic ls",
    .flags = FLAGS(&system_flag, &flag_json),
    .uses_server = true,
    .run = run_ls,
};

static void add_links(struct table *table, const json_t *topic)
{
    admin_add_text_row(table, "Parent", topic, "parent");
    if (admin_number(topic, "fanout_delay_ms") > 0)
        TABLE_ADD_ROW(table, "Copy delay", admin_duration(topic, "fanout_delay_ms").text);
    admin_add_text_row(table, "Copy filter", topic, "filter");
    const json_t *children = json_object_get(topic, "children");
    for (size_t i = 0; json_is_string(json_array_get(children, i)); i++)
        TABLE_ADD_ROW(table, i == 0 ? "Children" : "",
                      json_string_value(json_array_get(children, i)));
}

/* Few topics but SQS's queues have these. */
static void add_rare_settings(struct table *table, const json_t *topic)
{
    if (admin_is_on(topic, "dedupe_by_key"))
        TABLE_ADD_ROW(table, "Dedupe by", "key");
    if (admin_number(topic, "max_age_ms") > 0)
        TABLE_ADD_ROW(table, "Max age", admin_duration(topic, "max_age_ms").text);
    if (admin_number(topic, "max_message_bytes") > 0)
        TABLE_ADD_ROW(table, "Max message",
                      format_size(admin_number(topic, "max_message_bytes")).text);
    if (g_str_equal(admin_text(topic, "delivery_rules"), "sqs"))
        TABLE_ADD_ROW(table, "Delivery rules", "sqs");
}

static void print_summary(const json_t *topic)
{
    struct table *table = table_create("<<");
    TABLE_ADD_ROW(table, admin_is_on(topic, "system") ? "System topic" : "Topic",
                  admin_text(topic, "name"));
    TABLE_ADD_ROW(table, "Created", creation_of(topic).text);
    admin_add_text_row(table, "Owner", topic, "owner");
    TABLE_ADD_ROW(table, "Schema", schema_of(topic).text);
    TABLE_ADD_ROW(table, "Ordered", admin_is_on(topic, "ordered") ? "by key" : "no");
    TABLE_ADD_ROW(table, "Retention", retention_of(topic).text);
    TABLE_ADD_ROW(table, "Size cap", size_cap_of(topic).text);
    TABLE_ADD_ROW(table, "Delay", admin_duration(topic, "delay_ms").text);
    TABLE_ADD_ROW(table, "Time to live", admin_duration(topic, "ttl_ms").text);
    TABLE_ADD_ROW(table, "Dedupe window", admin_duration(topic, "dedupe_window_ms").text);
    add_rare_settings(table, topic);
    delivery_add_settings(table, topic);
    add_links(table, topic);

    TABLE_ADD_ROW(table, "", "");
    if (json_object_get(topic, "counts") != NULL)
        delivery_add_counts(table, topic);
    else
        TABLE_ADD_ROW(table, "Ready", "unknown: it has no default consumer");
    struct topic_usage usage = admin_topic_usage(topic);
    TABLE_ADD_ROW(table, "Scheduled", admin_count(topic, "scheduled").text);
    if (admin_number(topic, "outbox_messages") > 0)
        TABLE_ADD_ROW(table, "In outboxes", admin_count(topic, "outbox_messages").text);
    TABLE_ADD_ROW(table, "Stored", format_count(usage.messages).text);
    TABLE_ADD_ROW(table, "Size", format_size(usage.size_bytes).text);
    admin_add_text_row(table, "Oldest held by", topic, "holding");
    table_print(table);
}

static void add_partition(struct table *table, const json_t *partition)
{
    const char *owner = admin_text(partition, "owner_node");
    const char *liveness = admin_text(partition, "owner_liveness");
    if (liveness[0] != '\0') {
        g_autofree char *absent = g_strdup_printf("%s (%s)", owner, liveness);
        TABLE_ADD_ROW(table, admin_digits(partition, "index").text, "?", "?", "?", absent);
        return;
    }
    TABLE_ADD_ROW(table, admin_digits(partition, "index").text,
                  admin_digits(partition, "oldest_offset").text,
                  admin_digits(partition, "high_watermark").text,
                  format_size(admin_number(partition, "size_bytes")).text, owner);
}

static void print_partitions(const json_t *topic)
{
    struct table *table = table_create(">>>><");
    TABLE_ADD_ROW(table, "PARTITION", "OLDEST OFFSET", "NEXT OFFSET", "SIZE", "NODE");
    size_t index = 0;
    const json_t *partition = NULL;
    json_array_foreach (json_object_get(topic, "partition_stats"), index, partition)
        add_partition(table, partition);
    table_print(table);
}

/* It has no settings or messages of its own. */
static void print_stub(const json_t *topic)
{
    const json_t *remote = json_object_get(topic, "remote");
    struct table *table = table_create("<<");
    TABLE_ADD_ROW(table, "Remote child", admin_text(topic, "name"));
    TABLE_ADD_ROW(table, "Created", creation_of(topic).text);
    add_links(table, topic);
    TABLE_ADD_ROW(table, "Remote", admin_text(remote, "name"));
    TABLE_ADD_ROW(table, "Topic there", admin_text(remote, "topic"));
    TABLE_ADD_ROW(table, "Lanes", admin_digits(remote, "lanes").text);
    TABLE_ADD_ROW(table, "Paused", admin_is_on(remote, "paused") ? "yes" : "no");
    admin_add_text_row(table, "Paused by", remote, "paused_by");
    admin_add_text_row(table, "Reason", remote, "pause_reason");
    table_print(table);
}

static bool run_info(struct call *call, struct error *error)
{
    struct slice answer;
    if (!client_send(call->client, (struct request){.topic = call_operand(call, 0)}, &answer,
                     error))
        return false;
    json_auto_t *topic = client_parse_object(answer, error);
    if (topic == NULL)
        return false;
    if (call_has(call, &flag_json)) {
        print_json_text(answer);
    } else if (json_object_get(topic, "remote") != NULL) {
        print_stub(topic);
    } else {
        print_summary(topic);
        putchar('\n');
        print_partitions(topic);
        admin_note_partial(topic);
    }
    return true;
}

const struct verb verb_topic_info = {
    .group = "topic",
    .name = "info",
    .alias = "show",
    .summary = "Show a topic's settings, links, backlog and partitions",
    .examples = "dray topic info orders\n"
                "dray topic info orders --json | jq .counts.ready",
    .operands = {ADMIN_TOPIC_OPERAND},
    .flags = FLAGS(&flag_json),
    .uses_server = true,
    .run = run_info,
};
