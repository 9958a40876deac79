#include "api/native/topic_metrics.h"

#include "unit/test.h"

static GArray *array_of_one(const void *element, guint size)
{
    return g_array_append_vals(g_array_new(FALSE, FALSE, size), element, 1);
}

static size_t add_topic(struct topic_metrics *metrics, struct catalog_topic topic, enum stall stall)
{
    struct partition_report partitions[] = {{.size_bytes = 30}, {.size_bytes = 12}};
    struct consumer_report consumer = {
        .consumer.name = "audit", .totals.dead_lettered = 5, .stalled_by = stall};
    struct child_report child = {.name = "late", .due_lag_ms = 61500, .dropped = 2};
    struct describe found = {
        .topic = topic,
        .partitions = partitions,
        .consumers = array_of_one(&consumer, sizeof consumer),
        .children = array_of_one(&child, sizeof child),
    };
    found.topic.settings.values[TOPIC_PARTITIONS] = G_N_ELEMENTS(partitions);
    size_t added_bytes = topic_metrics_add(metrics, &found);
    g_array_unref(found.consumers);
    g_array_unref(found.children);
    return added_bytes;
}

TEST(the_samples_of_a_family_stay_together_across_topics)
{
    struct topic_metrics *metrics = topic_metrics_create();
    add_topic(metrics, (struct catalog_topic){.name = "a"}, STALL_NONE);
    add_topic(metrics, (struct catalog_topic){.name = "b"}, STALL_PAUSED);
    struct buffer out = {0};
    topic_metrics_write(metrics, &out);
    buffer_append_byte(&out, '\0');

    EXPECT_CONTAINS(out.data, "# TYPE dray_dead_lettered_total counter\n"
                              "dray_dead_lettered_total{topic=\"a\",consumer=\"audit\"} 5\n"
                              "dray_dead_lettered_total{topic=\"b\",consumer=\"audit\"} 5\n#");
    EXPECT_CONTAINS(out.data,
                    "# TYPE dray_stalled gauge\n"
                    "dray_stalled{topic=\"b\",consumer=\"audit\",reason=\"paused\"} 1\n#");
    EXPECT_CONTAINS(out.data, "dray_topic_size_bytes{topic=\"a\"} 42\n");
    EXPECT_CONTAINS(out.data, "dray_child_dropped_total{topic=\"a\",child=\"late\"} 2\n");
    EXPECT_CONTAINS(out.data, "dray_child_due_lag_seconds{topic=\"b\",child=\"late\"} 61.5\n");
    buffer_free(&out);
    topic_metrics_destroy(metrics);
}

TEST(adding_a_topic_tells_exactly_how_much_the_answer_grows)
{
    struct topic_metrics *metrics = topic_metrics_create();
    struct buffer empty = {0};
    topic_metrics_write(metrics, &empty);
    size_t added_bytes = add_topic(metrics, (struct catalog_topic){.name = "a"}, STALL_PAUSED);
    added_bytes += add_topic(metrics, (struct catalog_topic){.name = "b"}, STALL_NONE);
    struct buffer full = {0};
    topic_metrics_write(metrics, &full);
    EXPECT_EQUAL(full.size, empty.size + added_bytes);
    buffer_free(&empty);
    buffer_free(&full);
    topic_metrics_destroy(metrics);
}
