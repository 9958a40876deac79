/* queue_details.c: GetQueueAttributes and SetQueueAttributes. */
#include "api/sqs/actions.h"
#include "api/sqs/queue_attributes.h"

static void answer_with_counts(struct command *command)
{
    struct sqs_call *call = sqs_call_of(command);
    const struct sqs_attribute_choice *choice = call->state;
    if (sqs_call_answer_failure(call))
        return;
    sqs_queue_attributes_write(call, &command->describe.topic, &command->describe, *choice);
    sqs_call_answer(call);
}

static void run_get(struct sqs_call *call)
{
    struct sqs_attribute_choice *choice = call->state;
    struct sqs_fault fault;
    const struct sqs_value *names = NULL;
    const struct catalog_topic *queue = sqs_call_find_queue(call, &fault);
    if (queue == NULL || !sqs_read_list(call->input, "AttributeNames", SQS_TEXT, &names, &fault) ||
        !sqs_queue_attributes_choose(queue, names, choice, &fault)) {
        sqs_call_fail(call, &fault);
    } else if (choice->has_counts) {
        sqs_call_submit(call, COMMAND_DESCRIBE, answer_with_counts);
    } else {
        sqs_queue_attributes_write(call, queue, NULL, *choice);
        sqs_call_answer(call);
    }
}

const struct sqs_operation sqs_get_queue_attributes = {
    .state_bytes = sizeof(struct sqs_attribute_choice),
    .run = run_get,
};

static bool check_scope_fits(const struct sqs_draft *draft, struct sqs_fault *fault)
{
    uint32_t partitions = topic_partition_count(&draft->topic);
    bool widens = (draft->altered & TOPIC_BIT(TOPIC_DEDUPE_BY_KEY)) != 0 &&
                  draft->topic.settings.values[TOPIC_DEDUPE_BY_KEY] == 0;
    return !widens || partitions == 1 ||
           sqs_fault_set(
               fault, SQS_INVALID_ATTRIBUTE_VALUE,
               "Invalid value for DeduplicationScope: this queue's groups are spread over "
               "%u partitions, so it can only deduplicate by messageGroup. Create a new "
               "queue with the scope queue.",
               partitions);
}

static bool edit_attributes(const struct sqs_call *call, struct sqs_draft *draft,
                            struct sqs_fault *fault)
{
    const struct sqs_value *given = NULL;
    if (!sqs_read_map(call->input, "Attributes", SQS_TEXT, &given, fault) ||
        !sqs_require_items(given, "Attributes", fault))
        return false;
    sqs_draft_touch(draft, call);
    return sqs_queue_attributes_apply(call, draft, given, fault) && check_scope_fits(draft, fault);
}

static void run_set(struct sqs_call *call)
{
    sqs_draft_run_edit(call, edit_attributes);
}

const struct sqs_operation sqs_set_queue_attributes = SQS_DRAFTING_OPERATION(run_set);
