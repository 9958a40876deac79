/* actions.h: the table of SQS's actions. The dispatcher checks access, so no action can forget. */
#pragma once

#include "api/sqs/call.h"

/* The parameter that names an action's queue. */
enum sqs_target {
    SQS_TARGET_NONE,
    SQS_TARGET_URL,  /* QueueUrl, or else the request's path */
    SQS_TARGET_NAME, /* QueueName */
    SQS_TARGET_ARN,  /* SourceArn; a missing queue is SQS_RESOURCE_NOT_FOUND */
};

struct sqs_action {
    const char *name;
    enum sqs_target target;
    enum access access; /* to the target */
    const struct sqs_operation *operation;
    bool has_output; /* without any, its XML has no result element */

    /* A refusal is then audited as this change. */
    bool changes_catalog;
    enum catalog_action change;
};

extern const struct sqs_action sqs_actions[];
extern const size_t sqs_action_count;

/* NULL for none. */
const struct sqs_action *sqs_action_named(struct slice name);

/* send.c */
extern const struct sqs_operation sqs_send_message;
extern const struct sqs_operation sqs_send_message_batch;
