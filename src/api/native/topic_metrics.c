#include "api/native/topic_metrics.h"

#include "api/native/consumer_json.h"
#include "base/prometheus.h"

struct topic_figures {
    struct topic_totals totals;
    uint64_t scheduled;
    uint64_t outbox_messages;
    uint64_t size_bytes;
};

enum scope {
    SCOPE_TOPIC,    /* of a struct topic_figures */
    SCOPE_CONSUMER, /* of a struct consumer_report */
    SCOPE_STALL,    /* likewise, for one that is stalled */
    SCOPE_CHILD,    /* of a struct child_report */
};

enum measure {
    MEASURE_TOTAL,
    MEASURE_LEVEL,
    MEASURE_MS,
    MEASURE_PRESENCE, /* always 1 */
};

struct family {
    const char *name;
    enum measure measure;
    enum scope scope;
    size_t offset; /* of a uint64_t in its scope's struct */
    const char *help;
};

#define OF_TOPIC(member) SCOPE_TOPIC, offsetof(struct topic_figures, member)
#define OF_CONSUMER(member) SCOPE_CONSUMER, offsetof(struct consumer_report, member)
#define OF_CHILD(member) SCOPE_CHILD, offsetof(struct child_report, member)

static const struct family families[] = {
    {"dray_produced_total", MEASURE_TOTAL, OF_TOPIC(totals.produced), "Messages stored."},
    {"dray_duplicates_total", MEASURE_TOTAL, OF_TOPIC(totals.duplicates),
     "Messages not stored because their id had been seen."},
    {"dray_corrupt_total", MEASURE_TOTAL, OF_TOPIC(totals.corrupt),
     "Messages skipped because they could not be read back."},
    {"dray_scheduled", MEASURE_LEVEL, OF_TOPIC(scheduled), "Messages that are not yet due."},
    {"dray_topic_outbox_messages", MEASURE_LEVEL, OF_TOPIC(outbox_messages),
     "Messages accepted here that are on their way to another node."},
    {"dray_topic_size_bytes", MEASURE_LEVEL, OF_TOPIC(size_bytes), "Size of the topic's segments."},

    {"dray_delivered_total", MEASURE_TOTAL, OF_CONSUMER(totals.delivered), "Leases given."},
    {"dray_acked_total", MEASURE_TOTAL, OF_CONSUMER(totals.acked), "Messages acked."},
    {"dray_nacked_total", MEASURE_TOTAL, OF_CONSUMER(totals.nacked),
     "Messages nacked or rejected."},
    {"dray_lapsed_total", MEASURE_TOTAL, OF_CONSUMER(totals.lapsed), "Leases that ran out."},
    {"dray_dead_lettered_total", MEASURE_TOTAL, OF_CONSUMER(totals.dead_lettered),
     "Messages moved to the dead-letter topic."},
    {"dray_expired_total", MEASURE_TOTAL, OF_CONSUMER(totals.expired),
     "Messages passed over because their time to live had run out."},
    {"dray_dropped_total", MEASURE_TOTAL, OF_CONSUMER(totals.dropped),
     "Messages removed unacked by retention, the size cap, a purge or on_exhausted."},
    {"dray_ready", MEASURE_LEVEL, OF_CONSUMER(counts.ready), "Messages that a consume could get."},
    {"dray_leased", MEASURE_LEVEL, OF_CONSUMER(counts.leased), "Messages out on a lease."},
    {"dray_delayed", MEASURE_LEVEL, OF_CONSUMER(counts.delayed),
     "Messages that are not yet due, or are backing off."},
    {"dray_blocked", MEASURE_LEVEL, OF_CONSUMER(counts.blocked), "Messages waiting for their key."},
    {"dray_oldest_ready_age_seconds", MEASURE_MS, OF_CONSUMER(counts.oldest_ready_age_ms),
     "Age of the oldest message that is ready."},
    {"dray_stalled", MEASURE_PRESENCE, SCOPE_STALL, 0,
     "1 while the consumer has work but is not moving; the reason is a label."},

    {"dray_child_copied_total", MEASURE_TOTAL, OF_CHILD(copied), "Messages copied to the child."},
    {"dray_child_dropped_total", MEASURE_TOTAL, OF_CHILD(dropped),
     "Messages purged or found unreadable before they were copied."},
    {"dray_child_lag_messages", MEASURE_LEVEL, OF_CHILD(lag_messages),
     "Messages yet to be copied, due or not."},
    {"dray_child_due_lag_seconds", MEASURE_MS, OF_CHILD(due_lag_ms),
     "How long the oldest uncopied message has been due to be copied."},
};

struct topic_metrics {
    struct buffer samples[G_N_ELEMENTS(families)];
    size_t size;
};

struct topic_metrics *topic_metrics_create(void)
{
    return g_new0(struct topic_metrics, 1);
}

void topic_metrics_destroy(struct topic_metrics *metrics)
{
    for (size_t i = 0; metrics != NULL && i < G_N_ELEMENTS(families); i++)
        buffer_free(&metrics->samples[i]);
    g_free(metrics);
}

static void write_sample(struct buffer *out, const struct family *family,
                         const struct prometheus_label *labels, const void *figures)
{
    uint64_t value = family->measure == MEASURE_PRESENCE
                         ? 1
                         : G_STRUCT_MEMBER(uint64_t, figures, family->offset);
    if (family->measure == MEASURE_MS)
        prometheus_duration(out, family->name, labels, value * 1000);
    else
        prometheus_count(out, family->name, labels, value);
}

static void add_samples(struct topic_metrics *metrics, enum scope scope,
                        const struct prometheus_label *labels, const void *figures)
{
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        if (families[i].scope != scope)
            continue;
        struct buffer *out = &metrics->samples[i];
        size_t size_before = out->size;
        write_sample(out, &families[i], labels, figures);
        metrics->size += out->size - size_before;
    }
}

static void add_consumer(struct topic_metrics *metrics, const char *topic,
                         const struct consumer_report *report)
{
    struct prometheus_label labels[4] = {{"topic", topic}, {"consumer", report->consumer.name}};
    add_samples(metrics, SCOPE_CONSUMER, labels, report);
    if (report->stalled_by == STALL_NONE)
        return;
    labels[2] = (struct prometheus_label){"reason", consumer_stall_name(report->stalled_by)};
    add_samples(metrics, SCOPE_STALL, labels, report);
}

size_t topic_metrics_add(struct topic_metrics *metrics, const struct describe *found)
{
    size_t size_before = metrics->size;
    struct topic_figures figures = {.totals = found->totals,
                                    .scheduled = found->scheduled,
                                    .outbox_messages = found->outbox_messages};
    for (size_t i = 0; i < found->topic.settings.values[TOPIC_PARTITIONS]; i++)
        figures.size_bytes += found->partitions[i].size_bytes;
    struct prometheus_label labels[3] = {{"topic", found->topic.name}};
    add_samples(metrics, SCOPE_TOPIC, labels, &figures);

    for (guint i = 0; i < found->consumers->len; i++)
        add_consumer(metrics, found->topic.name,
                     &g_array_index(found->consumers, struct consumer_report, i));

    for (guint i = 0; i < found->children->len; i++) {
        const struct child_report *child = &g_array_index(found->children, struct child_report, i);
        labels[1] = (struct prometheus_label){"child", child->name};
        add_samples(metrics, SCOPE_CHILD, labels, child);
    }
    return metrics->size - size_before;
}

void topic_metrics_write(struct topic_metrics *metrics, struct buffer *out)
{
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        const struct family *family = &families[i];
        prometheus_family(out, family->name,
                          family->measure == MEASURE_TOTAL ? PROMETHEUS_COUNTER : PROMETHEUS_GAUGE,
                          family->help);
        buffer_append(out, buffer_slice(&metrics->samples[i]));
        buffer_free(&metrics->samples[i]);
    }
    metrics->size = 0;
}
