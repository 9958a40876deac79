/* queue.h: a topic as an SQS queue. What the engine has no setting for is in the topic's annex:
 *
 *   {"attributes":{"ReceiveMessageWaitTimeSeconds":"20"},"tags":{"team":"depot"},
 *    "modified_at_ms":1800000000000}
 *
 * Any part may be missing, as may the annex itself. Attributes are as clients are shown them. */
#pragma once

#include "broker/command.h"

#define SQS_ANNEX_ATTRIBUTES "attributes"
#define SQS_ANNEX_TAGS "tags"
#define SQS_ANNEX_MODIFIED_AT "modified_at_ms"

static inline bool sqs_queue_is_fifo(const struct catalog_topic *topic)
{
    return topic->settings.values[TOPIC_ORDERED] != 0;
}

/* Empty unless it is a string. */
static inline struct slice sqs_text_of(const json_t *value)
{
    return slice_of(json_string_value(value), json_string_length(value));
}

/* An attribute in the annex, lent as the topic is; NULL if it is not there. */
const char *sqs_queue_annexed(const struct catalog_topic *topic, const char *attribute);

bool sqs_queue_dedupes_by_content(const struct catalog_topic *topic);

/* For a receive that gives no wait of its own. */
uint64_t sqs_queue_wait_ms(const struct catalog_topic *topic);

/* Those of the default consumer, and all 0 if that has been deleted. */
struct consumer_counts sqs_queue_counts(const struct describe *report);
