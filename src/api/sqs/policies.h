/* policies.h: the attributes of a queue that are JSON documents. */
#pragma once

#include "api/sqs/draft.h"

enum {
    SQS_MAX_POLICY_BYTES = 20 * 1024,
};

/* The caller drops the result. NULL unless the text is a JSON object, within the limit. */
json_t *sqs_policy_parse(struct slice text);

/* These three take an attribute's text, which is empty to unset it. The first two fail with
 * SQS_INVALID_ATTRIBUTE_VALUE. So does the third, and with SQS_INVALID_PARAMETER_VALUE for a target
 * that will not do. */
bool sqs_policy_set_access(const struct sqs_call *call, struct sqs_draft *draft, struct slice text,
                           struct sqs_fault *fault);
bool sqs_policy_set_redrive_allow(const struct sqs_call *call, struct sqs_draft *draft,
                                  struct slice text, struct sqs_fault *fault);
bool sqs_policy_set_redrive(const struct sqs_call *call, struct sqs_draft *draft, struct slice text,
                            struct sqs_fault *fault);

/* Appends nothing if the queue has none. */
void sqs_policy_show_redrive(const struct sqs_call *call, const struct catalog_topic *queue,
                             struct buffer *out);

void sqs_policy_unset_redrive(struct sqs_draft *draft);

/* The name of the queue that its RedrivePolicy names, or NULL. */
static inline const char *sqs_policy_redrive_target(const struct catalog_topic *queue)
{
    return queue->retry.policy.max_deliveries > 0 ? queue->retry.dead_letter_topic : NULL;
}
