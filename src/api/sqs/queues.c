/* queues.c: CreateQueue, GetQueueUrl, PurgeQueue and DeleteQueue. */
#include "api/sqs/actions.h"
#include "api/sqs/names.h"
#include "api/sqs/policies.h"
#include "api/sqs/queue.h"
#include "api/sqs/queue_attribute_table.h"
#include "api/sqs/queue_attributes.h"
#include "api/sqs/tags.h"

#define FIFO_SUFFIX ".fifo"

enum {
    MAX_NAME_BYTES = 80,
    MAX_IN_FLIGHT = 120000,
};

static void answer_url(struct sqs_call *call)
{
    struct buffer url = {0};
    sqs_append_queue_url(&url, call, call->queue);
    sqs_write_text(&call->output, "QueueUrl", buffer_slice(&url));
    buffer_free(&url);
    sqs_call_answer(call);
}

/* CreateQueue */

static bool check_name(struct slice name, bool is_fifo, struct sqs_fault *fault)
{
    struct slice suffix = SLICE(FIFO_SUFFIX);
    bool has_suffix =
        name.size > suffix.size && slice_equal(slice_after(name, name.size - suffix.size), suffix);
    if (name.size > MAX_NAME_BYTES ||
        !sqs_is_plain_name(slice_of(name.data, name.size - (has_suffix ? suffix.size : 0))))
        return sqs_fault_set(fault, SQS_INVALID_PARAMETER_VALUE,
                             "QueueName must be 1 to %d letters, digits, hyphens or underscores, "
                             "counting the " FIFO_SUFFIX " that ends a FIFO queue's.",
                             MAX_NAME_BYTES);
    return has_suffix == is_fifo ||
           sqs_fault_set(fault, SQS_INVALID_PARAMETER_VALUE,
                         "QueueName must end with " FIFO_SUFFIX
                         " if, and only if, the attribute FifoQueue is true.");
}

static struct topic_settings default_settings(const struct sqs_call *call, bool is_fifo)
{
    struct topic_settings settings = call->options->topic_defaults;
    uint64_t *values = settings.values;
    values[TOPIC_DELIVERY_RULES] = DELIVERY_RULES_SQS;
    values[TOPIC_RETENTION_POLICY] = RETENTION_ACKED;
    values[TOPIC_MAX_AGE_MS] = 4 * DAY_MS;
    values[TOPIC_MAX_MESSAGE_BYTES] = MIB;
    values[TOPIC_VISIBILITY_TIMEOUT_MS] = 30 * SECOND_MS;
    values[TOPIC_ORDERED] = is_fifo;
    if (is_fifo)
        values[TOPIC_DEDUPE_WINDOW_MS] = 5 * MINUTE_MS;
    return settings;
}

static void choose_partitions(struct sqs_draft *draft)
{
    const struct catalog_topic *queue = &draft->topic;
    if (sqs_queue_is_fifo(queue) && queue->settings.values[TOPIC_DEDUPE_BY_KEY] == 0)
        sqs_draft_set(draft, TOPIC_PARTITIONS, 1);
    sqs_draft_set(draft, TOPIC_MAX_IN_FLIGHT, MAX_IN_FLIGHT / topic_partition_count(queue));
}

static bool check_is_same(const struct sqs_call *call, const struct catalog_topic *existing,
                          const struct sqs_value *attributes, struct sqs_fault *fault)
{
    const struct sqs_draft *draft = call->state;
    const char *difference =
        sqs_queue_attributes_difference(call, existing, &draft->topic, attributes);
    return difference == NULL ||
           sqs_fault_set(fault, SQS_QUEUE_NAME_EXISTS,
                         "A queue already exists with the same name and a different value for "
                         "attribute %s.",
                         difference);
}

/* `existing` may be NULL. The request is checked in the same way whether it is or not. */
static bool draft_queue(struct sqs_call *call, const struct catalog_topic *existing,
                        struct sqs_fault *fault)
{
    struct sqs_draft *draft = call->state;
    const struct sqs_value *attributes = NULL;
    const struct sqs_value *tags = NULL;
    if (!sqs_read_map(call->input, "Attributes", SQS_TEXT, &attributes, fault) ||
        !sqs_read_map(call->input, "tags", SQS_TEXT, &tags, fault))
        return false;
    bool is_fifo = sqs_attribute_rules_ask_for_fifo(attributes);
    if (!check_name(call->queue, is_fifo, fault))
        return false;

    struct topic_settings settings = default_settings(call, is_fifo);
    sqs_draft_open_new(draft, call->queue, &settings);
    if (!sqs_queue_attributes_apply(call, draft, attributes, fault) ||
        !sqs_tags_apply(draft, tags, fault))
        return false;
    choose_partitions(draft);
    return existing == NULL || check_is_same(call, existing, attributes, fault);
}

static void answer_created(struct command *command)
{
    struct sqs_call *call = sqs_call_of(command);
    if (!sqs_draft_handle_failure(call))
        answer_url(call);
}

/* Another client may be creating the queue just now. A describe is answered by each node only once
 * that has it too, so the URL works through any of them. */
static void run_create(struct sqs_call *call)
{
    struct sqs_fault fault;
    const struct catalog_topic *existing = sqs_call_find_queue(call, &fault);
    if (!draft_queue(call, existing, &fault))
        sqs_call_fail(call, &fault);
    else if (existing != NULL)
        sqs_call_submit(call, COMMAND_DESCRIBE, answer_created);
    else
        sqs_draft_submit(call, answer_created);
}

const struct sqs_operation sqs_create_queue = SQS_DRAFTING_OPERATION(run_create);

/* GetQueueUrl and PurgeQueue */

static void run_get_url(struct sqs_call *call)
{
    struct sqs_fault fault;
    if (sqs_call_find_queue(call, &fault) != NULL)
        answer_url(call);
    else
        sqs_call_fail(call, &fault);
}

const struct sqs_operation sqs_get_queue_url = {.run = run_get_url};

static void submit_bare_change(struct sqs_call *call, enum catalog_action action)
{
    call->command.administer.change.action = action;
    sqs_call_submit(call, COMMAND_ADMINISTER, sqs_call_answer_command);
}

static void run_purge(struct sqs_call *call)
{
    struct sqs_fault fault;
    if (sqs_call_find_queue(call, &fault) != NULL)
        submit_bare_change(call, CATALOG_PURGE_TOPIC);
    else
        sqs_call_fail(call, &fault);
}

const struct sqs_operation sqs_purge_queue = {.run = run_purge};

/* DeleteQueue. The catalog keeps a dead-letter topic that is in use, and SQS does not, so its
 * sources lose their redrive policies first. */

/* Only the native API can say what is to become of the messages that a link has yet to send. */
static bool check_has_no_remote(const struct catalog *catalog, const struct catalog_topic *queue,
                                struct sqs_fault *fault)
{
    return (!topic_is_stub(queue) && catalog_next_stub_of(catalog, queue->id, NULL) == NULL) ||
           sqs_fault_set(fault, SQS_UNSUPPORTED_OPERATION,
                         "The queue is linked to another cluster: detach the remote child first.");
}

/* So that a delete which is bound to be refused changes nothing. */
static bool check_may_release_sources(const struct sqs_call *call,
                                      const struct catalog_topic *queue, struct sqs_fault *fault)
{
    const struct catalog *catalog = sqs_call_catalog(call);
    size_t count = 0;
    for (const struct catalog_topic *source = catalog_next_sender(catalog, queue->id, NULL);
         source != NULL; source = catalog_next_sender(catalog, queue->id, source)) {
        struct error error;
        if (source->is_system || !access_check(catalog, call->caller, ACCESS_MANAGE,
                                               slice_of_string(source->name), SLICE(""), &error))
            return sqs_fault_set(fault, SQS_ACCESS_DENIED,
                                 "This is the dead-letter queue of a queue that you cannot change: "
                                 "ask its owner to remove its RedrivePolicy first.");
        count++;
    }
    return count == catalog_sender_count(catalog, queue->id) ||
           sqs_fault_set(fault, SQS_UNSUPPORTED_OPERATION,
                         "This is the dead_letter_topic of a named consumer: change or delete "
                         "that first, through Dray's own API.");
}

static void run_delete(struct sqs_call *call);

static void go_on_deleting(struct command *command)
{
    struct sqs_call *call = sqs_call_of(command);
    if (sqs_draft_handle_failure(call))
        return;
    sqs_call_reset_command(call);
    run_delete(call);
}

static void run_delete(struct sqs_call *call)
{
    const struct catalog *catalog = sqs_call_catalog(call);
    struct sqs_draft *draft = call->state;
    struct sqs_fault fault;
    const struct catalog_topic *queue = sqs_call_find_queue(call, &fault);
    bool has_begun = draft->topic.id != 0;
    if (queue == NULL || !check_has_no_remote(catalog, queue, &fault) ||
        (!has_begun && !check_may_release_sources(call, queue, &fault))) {
        sqs_call_fail(call, &fault);
        return;
    }
    const struct catalog_topic *source = catalog_next_sender(catalog, queue->id, NULL);
    if (source == NULL) {
        submit_bare_change(call, CATALOG_DELETE_TOPIC);
        return;
    }
    sqs_draft_open(draft, source);
    sqs_policy_unset_redrive(draft);
    sqs_draft_touch(draft, call);
    sqs_draft_submit(call, go_on_deleting);
}

const struct sqs_operation sqs_delete_queue = SQS_DRAFTING_OPERATION(run_delete);
