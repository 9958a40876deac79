#include "api/sqs/queue.h"

#include <glib.h>

const char *sqs_queue_annexed(const struct catalog_topic *topic, const char *attribute)
{
    const json_t *attributes = json_object_get(topic->annex, SQS_ANNEX_ATTRIBUTES);
    return json_string_value(json_object_get(attributes, attribute));
}

bool sqs_queue_dedupes_by_content(const struct catalog_topic *topic)
{
    return g_strcmp0(sqs_queue_annexed(topic, "ContentBasedDeduplication"), "true") == 0;
}

uint64_t sqs_queue_wait_ms(const struct catalog_topic *topic)
{
    const char *seconds = sqs_queue_annexed(topic, "ReceiveMessageWaitTimeSeconds");
    return seconds != NULL ? g_ascii_strtoull(seconds, NULL, 10) * SECOND_MS : 0;
}

struct consumer_counts sqs_queue_counts(const struct describe *report)
{
    return report->consumers->len > 0
               ? g_array_index(report->consumers, struct consumer_report, 0).counts
               : (struct consumer_counts){0};
}
