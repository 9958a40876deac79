#include "api/sqs/actions.h"

#define CHANGES(action) .changes_catalog = true, .change = (action)

/* The busiest come first. */
/* clang-format off */
const struct sqs_action sqs_actions[] = {
    {"SendMessage", SQS_TARGET_URL, ACCESS_PRODUCE, &sqs_send_message, .has_output = true},
    {"SendMessageBatch", SQS_TARGET_URL, ACCESS_PRODUCE, &sqs_send_message_batch,
     .has_output = true},
    {"ReceiveMessage", SQS_TARGET_URL, ACCESS_CONSUME, &sqs_receive_message, .has_output = true},
    {"DeleteMessage", SQS_TARGET_URL, ACCESS_CONSUME, &sqs_delete_message, .has_output = false},
    {"DeleteMessageBatch", SQS_TARGET_URL, ACCESS_CONSUME, &sqs_delete_message_batch,
     .has_output = true},
    {"ChangeMessageVisibility", SQS_TARGET_URL, ACCESS_CONSUME, &sqs_change_visibility,
     .has_output = false},
    {"ChangeMessageVisibilityBatch", SQS_TARGET_URL, ACCESS_CONSUME, &sqs_change_visibility_batch,
     .has_output = true},

    {"CreateQueue", SQS_TARGET_NAME, ACCESS_CREATE, &sqs_create_queue, .has_output = true,
     CHANGES(CATALOG_CREATE_TOPIC)},
    {"GetQueueUrl", SQS_TARGET_NAME, ACCESS_READ, &sqs_get_queue_url, .has_output = true},
    {"GetQueueAttributes", SQS_TARGET_URL, ACCESS_READ, &sqs_get_queue_attributes,
     .has_output = true},
    {"ListQueues", SQS_TARGET_NONE, ACCESS_USER, &sqs_list_queues, .has_output = true},
    {"ListDeadLetterSourceQueues", SQS_TARGET_URL, ACCESS_READ, &sqs_list_dead_letter_source_queues,
     .has_output = true},
    {"ListQueueTags", SQS_TARGET_URL, ACCESS_READ, &sqs_list_queue_tags, .has_output = true},
    {"SetQueueAttributes", SQS_TARGET_URL, ACCESS_MANAGE, &sqs_set_queue_attributes,
     CHANGES(CATALOG_ALTER_TOPIC)},
    {"TagQueue", SQS_TARGET_URL, ACCESS_MANAGE, &sqs_tag_queue, CHANGES(CATALOG_ALTER_TOPIC)},
    {"UntagQueue", SQS_TARGET_URL, ACCESS_MANAGE, &sqs_untag_queue, CHANGES(CATALOG_ALTER_TOPIC)},
    {"AddPermission", SQS_TARGET_URL, ACCESS_MANAGE, &sqs_add_permission,
     CHANGES(CATALOG_ALTER_TOPIC)},
    {"RemovePermission", SQS_TARGET_URL, ACCESS_MANAGE, &sqs_remove_permission,
     CHANGES(CATALOG_ALTER_TOPIC)},
    {"PurgeQueue", SQS_TARGET_URL, ACCESS_MANAGE, &sqs_purge_queue, CHANGES(CATALOG_PURGE_TOPIC)},
    {"DeleteQueue", SQS_TARGET_URL, ACCESS_MANAGE, &sqs_delete_queue,
     CHANGES(CATALOG_DELETE_TOPIC)},
    {"StartMessageMoveTask", SQS_TARGET_ARN, ACCESS_CONSUME, &sqs_start_message_move_task,
     .has_output = true, CHANGES(CATALOG_START_TASK)},
    {"ListMessageMoveTasks", SQS_TARGET_ARN, ACCESS_READ, &sqs_list_message_move_tasks,
     .has_output = true},
    {"CancelMessageMoveTask", SQS_TARGET_NONE, ACCESS_USER, &sqs_cancel_message_move_task,
     .has_output = true, CHANGES(CATALOG_CANCEL_TASK)},
};
/* clang-format on */

const size_t sqs_action_count = G_N_ELEMENTS(sqs_actions);

const struct sqs_action *sqs_action_named(struct slice name)
{
    for (size_t i = 0; i < sqs_action_count; i++) {
        if (slice_equal(name, slice_of_string(sqs_actions[i].name)))
            return &sqs_actions[i];
    }
    return NULL;
}
