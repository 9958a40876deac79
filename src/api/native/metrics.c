/* metrics.c: the node's figures, for Prometheus. Labels come from the route table and from the
 * catalog, never from a request. */
#include "api/native/routes.h"
#include "base/prometheus.h"
#include "net/http_server.h"

/* One topic, as it was when its turn came. */
struct topic_figures {
    char *name;
    struct topic_totals totals;
    struct consumer_counts counts;
    uint64_t size_bytes;
};

struct metrics_call {
    struct call call;
    GArray *topics; /* of struct topic_figures */
    char visited_name[TOPIC_MAX_NAME_BYTES + 1];
};

enum scope {
    SCOPE_TOPIC,
    SCOPE_CONSUMER,
};

struct topic_family {
    const char *name;
    enum prometheus_type type;
    enum scope scope;
    size_t offset; /* of a uint64_t in struct topic_figures */
    const char *help;
};

#define FIGURE(member) offsetof(struct topic_figures, member)

static const struct topic_family topic_families[] = {
    {"dray_produced_total", PROMETHEUS_COUNTER, SCOPE_TOPIC, FIGURE(totals.produced),
     "Messages stored."},
    {"dray_duplicates_total", PROMETHEUS_COUNTER, SCOPE_TOPIC, FIGURE(totals.duplicates),
     "Messages not stored because their id had been seen."},
    {"dray_corrupt_total", PROMETHEUS_COUNTER, SCOPE_TOPIC, FIGURE(totals.corrupt),
     "Messages skipped because they could not be read back."},
    {"dray_topic_size_bytes", PROMETHEUS_GAUGE, SCOPE_TOPIC, FIGURE(size_bytes),
     "Size of the topic's segments."},
    {"dray_delivered_total", PROMETHEUS_COUNTER, SCOPE_CONSUMER, FIGURE(totals.delivered),
     "Leases given."},
    {"dray_acked_total", PROMETHEUS_COUNTER, SCOPE_CONSUMER, FIGURE(totals.acked),
     "Messages acked."},
    {"dray_nacked_total", PROMETHEUS_COUNTER, SCOPE_CONSUMER, FIGURE(totals.nacked),
     "Messages nacked."},
    {"dray_lapsed_total", PROMETHEUS_COUNTER, SCOPE_CONSUMER, FIGURE(totals.lapsed),
     "Leases that ran out."},
    {"dray_expired_total", PROMETHEUS_COUNTER, SCOPE_CONSUMER, FIGURE(totals.expired),
     "Messages passed over because their time to live had run out."},
    {"dray_dropped_total", PROMETHEUS_COUNTER, SCOPE_CONSUMER, FIGURE(totals.dropped),
     "Messages removed unacked by retention, the size cap or a purge."},
    {"dray_ready", PROMETHEUS_GAUGE, SCOPE_CONSUMER, FIGURE(counts.ready),
     "Messages that a consume could get."},
    {"dray_leased", PROMETHEUS_GAUGE, SCOPE_CONSUMER, FIGURE(counts.leased),
     "Messages out on a lease."},
    {"dray_delayed", PROMETHEUS_GAUGE, SCOPE_CONSUMER, FIGURE(counts.delayed),
     "Messages that are not yet due."},
    {"dray_blocked", PROMETHEUS_GAUGE, SCOPE_CONSUMER, FIGURE(counts.blocked),
     "Messages waiting for their key."},
};

static void write_topics(struct buffer *out, const struct topic_figures *topics, size_t count)
{
    struct prometheus_label labels[3] = {{.name = "topic"}, {.value = "default"}};
    for (size_t f = 0; f < G_N_ELEMENTS(topic_families); f++) {
        const struct topic_family *family = &topic_families[f];
        prometheus_family(out, family->name, family->type, family->help);
        labels[1].name = family->scope == SCOPE_CONSUMER ? "consumer" : NULL;
        for (size_t i = 0; i < count; i++) {
            labels[0].value = topics[i].name;
            prometheus_count(out, family->name, labels,
                             G_STRUCT_MEMBER(uint64_t, &topics[i], family->offset));
        }
    }

    const char *age = "dray_oldest_ready_age_seconds";
    prometheus_family(out, age, PROMETHEUS_GAUGE, "Age of the oldest message that is ready.");
    labels[1].name = "consumer";
    for (size_t i = 0; i < count; i++) {
        labels[0].value = topics[i].name;
        prometheus_duration(out, age, labels, topics[i].counts.oldest_ready_age_ms * 1000);
    }
}

static void write_gauge(struct buffer *out, const char *name, uint64_t value, const char *help)
{
    prometheus_family(out, name, PROMETHEUS_GAUGE, help);
    prometheus_count(out, name, NULL, value);
}

static void write_counter(struct buffer *out, const char *name, uint64_t value, const char *help)
{
    prometheus_family(out, name, PROMETHEUS_COUNTER, help);
    prometheus_count(out, name, NULL, value);
}

static void write_store(struct buffer *out, const struct store_statistics *store)
{
    const char *latency = "dray_sync_duration_seconds";
    prometheus_family(out, latency, PROMETHEUS_HISTOGRAM,
                      "Time to write and sync a journal batch.");
    prometheus_histogram(out, latency, NULL, &store->commit_latency);

    write_counter(out, "dray_journal_written_bytes_total", store->journal_written_bytes_total,
                  "Bytes written to the journal.");
    write_gauge(out, "dray_journal_used_bytes", store->journal_used_bytes,
                "Journal that a restart would replay.");
    write_counter(out, "dray_checkpoints_total", store->checkpoints_total, "Checkpoints taken.");
    write_counter(out, "dray_compactions_total", store->compactions_total, "Compactions done.");
    write_counter(out, "dray_write_failures_total", store->write_failures_total,
                  "Failed writes of segments and checkpoints, which are tried again.");
    write_counter(out, "dray_read_failures_total", store->read_failures_total,
                  "Failed reads of segments.");
    write_gauge(out, "dray_segment_files", store->segment_files, "Segment files.");
    write_gauge(out, "dray_segment_bytes", store->segment_bytes, "Size of all segments.");
    write_gauge(out, "dray_write_buffer_bytes", store->write_buffer_bytes,
                "Messages that are in the journal but not yet in a segment.");
    write_gauge(out, "dray_read_cache_bytes", store->read_cache_bytes, "Size of the read cache.");
    write_gauge(out, "dray_disk_free_bytes", store->disk_free_bytes,
                "Free space on the data folder's disk.");
    write_gauge(out, "dray_refusing_produces", store->refusing_produces,
                "1 while produces are refused for want of disk.");
}

static void write_node(struct buffer *out, const struct api *api)
{
    const char *build = "dray_build_info";
    prometheus_family(out, build, PROMETHEUS_GAUGE, "Always 1; the label is the version.");
    prometheus_count(out, build, (struct prometheus_label[]){{"version", DRAY_VERSION}, {0}}, 1);
    write_gauge(out, "dray_node_ready",
                broker_is_ready(api->options.broker) && !api->is_shutting_down,
                "1 while /readyz answers 200.");

    struct broker_statistics broker = broker_statistics(api->options.broker);
    write_gauge(out, "dray_topics", broker.topics, "Topics.");
    write_gauge(out, "dray_partitions", broker.partitions, "Partitions on this node.");
    write_gauge(out, "dray_waiting_polls", broker.waiting_polls, "Consumes waiting for a message.");
    write_gauge(out, "dray_remembered_ids", broker.remembered_ids, "Message ids held in memory.");
    write_store(out, &broker.store);
}

static void write_server(struct buffer *out, const struct http_server *server)
{
    struct http_statistics http = http_server_statistics(server);
    write_gauge(out, "dray_http_connections", http.connections, "Open HTTP connections.");
    write_gauge(out, "dray_http_memory_bytes", http.memory_bytes,
                "Memory held by requests and unsent answers.");
    write_counter(out, "dray_http_memory_refusals_total", http.memory_refusals_total,
                  "Requests refused because that memory was at its cap.");
    write_counter(out, "dray_http_connection_refusals_total", http.connection_refusals_total,
                  "Connections turned away because there were too many.");
    write_counter(out, "dray_http_timeouts_total", http.timeouts_total,
                  "Requests and answers given up for moving too slowly.");
}

/* `index` may be the one past the last route, for requests that have none. */
static void label_route(size_t index, struct prometheus_label labels[static 2])
{
    bool is_route = index < route_count;
    labels[0].name = "method";
    labels[0].value = is_route ? llhttp_method_name(routes[index].method) : "other";
    labels[1].name = "route";
    labels[1].value = is_route ? routes[index].pattern : "other";
}

static void write_requests(struct buffer *out, const struct route_statistics *statistics)
{
    const char *total = "dray_http_requests_total";
    prometheus_family(out, total, PROMETHEUS_COUNTER, "Requests answered.");
    for (size_t i = 0; i <= route_count; i++) {
        char status[sizeof "599"];
        struct prometheus_label labels[4] = {[2] = {"status", status}};
        label_route(i, labels);
        for (int s = 0; s < STATUS_COUNT; s++) {
            if (statistics[i].answers[s] == 0)
                continue;
            g_snprintf(status, sizeof status, "%d", FIRST_STATUS + s);
            prometheus_count(out, total, labels, statistics[i].answers[s]);
        }
    }

    const char *latency = "dray_http_request_duration_seconds";
    const struct histogram unused = {0};
    prometheus_family(out, latency, PROMETHEUS_HISTOGRAM,
                      "Time from a request's headers to its answer, a poll's wait included.");
    for (size_t i = 0; i <= route_count; i++) {
        struct prometheus_label labels[3] = {0};
        label_route(i, labels);
        if (memcmp(&statistics[i].latency, &unused, sizeof unused) != 0)
            prometheus_histogram(out, latency, labels, &statistics[i].latency);
    }
}

static void answer(struct metrics_call *self)
{
    struct call *call = &self->call;
    struct buffer *out = &call->request->answer;
    write_node(out, call->api);
    write_server(out, call->request->server);
    write_requests(out, call->api->statistics);
    write_topics(out, (void *)self->topics->data, self->topics->len);
    g_array_unref(self->topics);
    call_answer(call, HTTP_STATUS_OK, PROMETHEUS_CONTENT_TYPE);
}

static void note_topic(struct command *command);

/* One at a time, and by name, so that topics may come and go meanwhile. */
static void describe_next_topic(struct metrics_call *self)
{
    const struct broker *broker = self->call.api->options.broker;
    const struct catalog_topic *next = NULL;
    if (broker_is_ready(broker))
        next = catalog_next(broker_catalog(broker), slice_of_string(self->visited_name));
    if (next == NULL) {
        answer(self);
        return;
    }
    g_strlcpy(self->visited_name, next->name, sizeof self->visited_name);
    self->call.command =
        (struct command){.topic = slice_of_string(self->visited_name), .describe.at_once = true};
    call_submit(&self->call, COMMAND_DESCRIBE, note_topic);
}

static void note_topic(struct command *command)
{
    struct metrics_call *self = CONTAINER_OF(call_of(command), struct metrics_call, call);
    const struct describe *found = &command->describe;
    if (command->error.code == ERROR_NONE) {
        struct topic_figures figures = {g_strdup(self->visited_name), found->totals, found->counts,
                                        0};
        for (size_t i = 0; i < found->topic.settings.values[TOPIC_PARTITIONS]; i++)
            figures.size_bytes += found->partitions[i].size_bytes;
        g_array_append_val(self->topics, figures);
    }
    command_clear(command);
    describe_next_topic(self);
}

static void clear_figures(void *figures)
{
    g_free(((struct topic_figures *)figures)->name);
}

static void run(struct call *call)
{
    struct metrics_call *self = CONTAINER_OF(call, struct metrics_call, call);
    self->topics = g_array_new(FALSE, FALSE, sizeof(struct topic_figures));
    g_array_set_clear_func(self->topics, clear_figures);
    describe_next_topic(self);
}

const struct operation metrics_operation = {
    .call_bytes = sizeof(struct metrics_call),
    .run = run,
};
