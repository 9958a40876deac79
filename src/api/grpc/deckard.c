/* deckard.c: the service's table, and the methods that carry no content. */
#include "api/grpc/deckard.h"

#include "api/grpc/services.h"

static void submit(struct grpc_call *call, enum priority_action action, ProtobufCBinaryData queue,
                   void (*done)(struct command *command))
{
    call->command.priority.action = action;
    call->command.priority.queue = grpc_slice(queue);
    grpc_submit(call, COMMAND_PRIORITY, done);
}

/* Ack and Nack */

struct settle_call {
    struct grpc_call call;
    struct priority_settle_item item;
};

static void answer_settle(struct command *command)
{
    struct grpc_call *call = grpc_call_of(command);
    if (grpc_answer_failure(call))
        return;
    const struct priority_settle_item *item = command->priority.items;
    Blipai__Deckard__RemoveResponse removal = deckard_removal(item->is_settled);
    Blipai__Deckard__AckResponse reply = DECKARD_EMPTY(ACK_RESPONSE);
    reply.success = item->is_settled || item->settlement.removes;
    reply.removal_response = item->settlement.removes ? &removal : NULL;
    grpc_reply(call, &reply.base);
}

static void run_settle(struct grpc_call *call, bool is_ack)
{
    const Blipai__Deckard__AckRequest *request = call->request;
    struct priority_settle_item *item = &CONTAINER_OF(call, struct settle_call, call)->item;
    G_GNUC_BEGIN_IGNORE_DEPRECATIONS
    double score_subtract = request->score_subtract;
    G_GNUC_END_IGNORE_DEPRECATIONS
    item->reason = grpc_slice(request->reason);
    item->settlement = (struct priority_settlement){
        .id = grpc_slice(request->id),
        .is_ack = is_ack,
        .removes = request->removemessage,
        .score = request->score,
        .score_subtract = score_subtract,
        .lock_ms = (uint64_t)MAX(request->lock_ms, 0),
        .breakpoint = grpc_slice(request->breakpoint),
    };
    call->command.priority = (struct priority_request){.items = item, .count = 1};
    submit(call, PRIORITY_SETTLE, request->queue, answer_settle);
}

static void run_ack(struct grpc_call *call)
{
    run_settle(call, true);
}

static void run_nack(struct grpc_call *call)
{
    run_settle(call, false);
}

/* Count */

static void answer_count(struct command *command)
{
    struct grpc_call *call = grpc_call_of(command);
    if (grpc_answer_failure(call))
        return;
    const struct priority_counts *counts = &command->priority.counts;
    Blipai__Deckard__CountResponse reply = DECKARD_EMPTY(COUNT_RESPONSE);
    reply.count = (int64_t)(command->priority.action == PRIORITY_COUNT_ALL
                                ? command->priority.total
                                : counts->waiting + counts->pulled + counts->locked);
    grpc_reply(call, &reply.base);
}

static void run_count(struct grpc_call *call)
{
    const Blipai__Deckard__CountRequest *request = call->request;
    submit(call, request->queue.len > 0 ? PRIORITY_DESCRIBE : PRIORITY_COUNT_ALL, request->queue,
           answer_count);
}

/* Flush */

static void answer_flush(struct command *command)
{
    struct grpc_call *call = grpc_call_of(command);
    Blipai__Deckard__FlushResponse reply = DECKARD_EMPTY(FLUSH_RESPONSE);
    reply.success = call->node->is_dev;
    if (!grpc_answer_failure(call))
        grpc_reply(call, &reply.base);
}

static void run_flush(struct grpc_call *call)
{
    if (call->node->is_dev)
        submit(call, PRIORITY_DELETE_ALL, grpc_field(SLICE("")), answer_flush);
    else
        answer_flush(&call->command);
}

/* EditQueue and GetQueue */

static void answer_edit_queue(struct command *command)
{
    struct grpc_call *call = grpc_call_of(command);
    if (grpc_answer_failure(call))
        return;
    const Blipai__Deckard__EditQueueRequest *request = call->request;
    Blipai__Deckard__EditQueueResponse reply = DECKARD_EMPTY(EDIT_QUEUE_RESPONSE);
    reply.queue = request->queue;
    reply.success = request->configuration != NULL;
    grpc_reply(call, &reply.base);
}

static void run_edit_queue(struct grpc_call *call)
{
    const Blipai__Deckard__EditQueueRequest *request = call->request;
    int64_t limit = request->configuration != NULL ? request->configuration->max_elements : 0;
    if (limit != 0) {
        call->command.priority.max_elements = (uint64_t)MAX(limit, 0);
        submit(call, PRIORITY_SET_LIMIT, request->queue, answer_edit_queue);
    } else {
        deckard_check_produce(call, grpc_slice(request->queue), &call->command.error);
        answer_edit_queue(&call->command);
    }
}

static void answer_get_queue(struct command *command)
{
    struct grpc_call *call = grpc_call_of(command);
    if (grpc_answer_failure(call))
        return;
    Blipai__Deckard__QueueConfiguration configuration = DECKARD_EMPTY(QUEUE_CONFIGURATION);
    configuration.max_elements = (int64_t)MIN(command->priority.counts.max_elements, INT64_MAX);
    Blipai__Deckard__GetQueueResponse reply = DECKARD_EMPTY(GET_QUEUE_RESPONSE);
    reply.queue = grpc_field(command->priority.queue);
    reply.configuration = &configuration;
    grpc_reply(call, &reply.base);
}

static void run_get_queue(struct grpc_call *call)
{
    const Blipai__Deckard__GetQueueRequest *request = call->request;
    if (request->queue.len > 0)
        submit(call, PRIORITY_DESCRIBE, request->queue, answer_get_queue);
    else
        answer_get_queue(&call->command);
}

/* The table */

#define METHOD(method, type, runner)                                                               \
    .name = (method), .access = ACCESS_USER,                                                       \
    .request = &blipai__deckard__##type##_request__descriptor, .run = (runner)
#define IN_BATCHES .call_bytes = sizeof(struct deckard_batch), .cancel = deckard_cancel_batch

static const struct grpc_method methods[] = {
    {METHOD("Add", add, deckard_run_add), IN_BATCHES},
    {METHOD("Pull", pull, deckard_run_pull), .finish = deckard_finish_pull},
    {METHOD("Ack", ack, run_ack), .call_bytes = sizeof(struct settle_call)},
    {METHOD("Nack", ack, run_nack), .call_bytes = sizeof(struct settle_call)},
    {METHOD("Count", count, run_count)},
    {METHOD("Remove", remove, deckard_run_remove), IN_BATCHES},
    {METHOD("Flush", flush, run_flush)},
    {METHOD("GetById", get_by_id, deckard_run_get_by_id)},
    {METHOD("EditQueue", edit_queue, run_edit_queue)},
    {METHOD("GetQueue", get_queue, run_get_queue)},
};

const struct grpc_service deckard_service = {"blipai.deckard.Deckard", methods,
                                             G_N_ELEMENTS(methods)};
