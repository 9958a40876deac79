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

/* receive.c */
extern const struct sqs_operation sqs_receive_message;

/* settle.c */
extern const struct sqs_operation sqs_delete_message;
extern const struct sqs_operation sqs_delete_message_batch;
extern const struct sqs_operation sqs_change_visibility;
extern const struct sqs_operation sqs_change_visibility_batch;

/* queues.c */
extern const struct sqs_operation sqs_create_queue;
extern const struct sqs_operation sqs_get_queue_url;
extern const struct sqs_operation sqs_purge_queue;
extern const struct sqs_operation sqs_delete_queue;

/* queue_lists.c */
extern const struct sqs_operation sqs_list_queues;
extern const struct sqs_operation sqs_list_dead_letter_source_queues;

/* queue_details.c */
extern const struct sqs_operation sqs_get_queue_attributes;
extern const struct sqs_operation sqs_set_queue_attributes;

/* tags.c */
extern const struct sqs_operation sqs_tag_queue;
extern const struct sqs_operation sqs_untag_queue;
extern const struct sqs_operation sqs_list_queue_tags;

/* permissions.c */
extern const struct sqs_operation sqs_add_permission;
extern const struct sqs_operation sqs_remove_permission;

/* move_tasks.c */
extern const struct sqs_operation sqs_start_message_move_task;
extern const struct sqs_operation sqs_list_message_move_tasks;
extern const struct sqs_operation sqs_cancel_message_move_task;
