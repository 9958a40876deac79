/* Pull and GetById. */
#include "api/grpc/deckard.h"

#include "base/assert.h"

#include <stdlib.h>

/* Pull */

struct pulled {
    Blipai__Deckard__Message message;
    Blipai__Deckard__MessageDiagnostics diagnostics;
};

static Blipai__Deckard__MessageDiagnostics diagnostics_of(struct priority_diagnostics counts)
{
    Blipai__Deckard__MessageDiagnostics diagnostics = DECKARD_EMPTY(MESSAGE_DIAGNOSTICS);
    diagnostics.acks = counts.acks;
    diagnostics.nacks = counts.nacks;
    diagnostics.consecutive_acks = counts.consecutive_acks;
    diagnostics.consecutive_nacks = counts.consecutive_nacks;
    return diagnostics;
}

/* As many of the deliveries, from the first, as fit the limit on replies. The first is there even
 * if it does not, so that the call fails and says why. */
static Blipai__Deckard__PullResponse write_pulled(struct grpc_call *call)
{
    const struct priority_request *pull = &call->command.priority;
    Blipai__Deckard__PullResponse reply = DECKARD_EMPTY(PULL_RESPONSE);
    if (pull->delivery_count == 0)
        return reply;
    struct pulled *all = grpc_allocate(call, pull->delivery_count, sizeof *all);
    reply.messages = grpc_allocate(call, pull->delivery_count, sizeof(void *));
    uint64_t bytes = 0;
    for (size_t i = 0; i < pull->delivery_count; i++) {
        deckard_write_message(call, &pull->deliveries[i], &all[i].message);
        all[i].diagnostics = diagnostics_of(pull->deliveries[i].message.diagnostics);
        all[i].message.diagnostics = &all[i].diagnostics;
        size_t size = protobuf_c_message_get_packed_size(&all[i].message.base);
        bytes += 1 + wire_varint_size(size) + size; /* a tag and a size come before it */
        if (i > 0 && bytes > call->node->max_reply_bytes)
            break;
        reply.messages[reply.n_messages++] = &all[i].message;
    }
    return reply;
}

static int compare_ranks(const void *left_delivery, const void *right_delivery)
{
    const struct priority_message *left =
        &((const struct priority_delivery *)left_delivery)->message;
    const struct priority_message *right =
        &((const struct priority_delivery *)right_delivery)->message;
    if (left->rank != right->rank)
        return left->rank < right->rank ? -1 : 1;
    return slice_compare(left->id, right->id);
}

static int compare_scores(const void *left_message, const void *right_message)
{
    double left = (*(Blipai__Deckard__Message *const *)left_message)->score;
    double right = (*(Blipai__Deckard__Message *const *)right_message)->score;
    return (left > right) - (left < right);
}

/* The broker counts no framing, so it can pull more than a reply holds. Those that it would have
 * pulled last go back. */
static Blipai__Deckard__PullResponse write_fewer(struct grpc_call *call)
{
    struct priority_request *pull = &call->command.priority;
    qsort(pull->deliveries, pull->delivery_count, sizeof *pull->deliveries, compare_ranks);
    Blipai__Deckard__PullResponse reply = write_pulled(call);
    ASSERT(reply.messages != NULL);
    qsort(reply.messages, reply.n_messages, sizeof(void *), compare_scores);

    struct priority_request rest = *pull;
    rest.deliveries += reply.n_messages;
    rest.delivery_count -= reply.n_messages;
    priority_give_back_all(call->node->broker, &rest);
    pull->delivery_count = reply.n_messages;
    return reply;
}

static void answer_pull(struct command *command)
{
    struct grpc_call *call = grpc_call_of(command);
    if (grpc_answer_failure(call))
        return;
    Blipai__Deckard__PullResponse reply = write_pulled(call);
    if (reply.n_messages < command->priority.delivery_count)
        reply = write_fewer(call);
    grpc_reply(call, &reply.base);
}

static double max_score_of(const struct grpc_call *call)
{
    const Blipai__Deckard__PullRequest *request = call->request;
    G_GNUC_BEGIN_IGNORE_DEPRECATIONS
    int64_t age_ms = request->score_filter;
    G_GNUC_END_IGNORE_DEPRECATIONS
    if (request->max_score != 0 || age_ms <= 0)
        return request->max_score;
    int64_t max_score = (int64_t)runtime_wall_ms(call->node->runtime) - age_ms;
    return max_score > 0 ? (double)max_score : -1; /* 0 would be no bound */
}

void deckard_run_pull(struct grpc_call *call)
{
    const Blipai__Deckard__PullRequest *request = call->request;
    call->command.priority = (struct priority_request){
        .action = PRIORITY_PULL,
        .queue = grpc_slice(request->queue),
        .selection = {.range = {request->min_score, max_score_of(call)},
                      .max = (uint32_t)CLAMP(request->amount, 1, PRIORITY_MAX_PULL),
                      .max_bytes = call->node->max_reply_bytes},
        .lease_ms = request->ack_deadline_ms == 0 ? PRIORITY_DEFAULT_LEASE_MS
                                                  : (uint64_t)MAX(request->ack_deadline_ms, 0),
    };
    if (request->queue.len > 0)
        grpc_submit(call, COMMAND_PRIORITY, answer_pull);
    else
        answer_pull(&call->command);
}

void deckard_finish_pull(struct grpc_call *call, bool is_sent)
{
    if (!is_sent)
        priority_give_back_all(call->node->broker, &call->command.priority);
}

/* GetById */

static void answer_get_by_id(struct command *command)
{
    struct grpc_call *call = grpc_call_of(command);
    if (grpc_answer_failure(call))
        return;
    Blipai__Deckard__Message message;
    Blipai__Deckard__GetByIdResponse reply = DECKARD_EMPTY(GET_BY_ID_RESPONSE);
    if (command->priority.delivery_count > 0) {
        const struct priority_delivery *delivery = command->priority.deliveries;
        deckard_write_message(call, delivery, &message);
        message.description = grpc_field(delivery->content.description);
        reply.found = true;
        reply.message = &message;
        deckard_write_readable(call, &reply);
    }
    grpc_reply(call, &reply.base);
}

void deckard_run_get_by_id(struct grpc_call *call)
{
    const Blipai__Deckard__GetByIdRequest *request = call->request;
    struct slice *id = grpc_allocate(call, 1, sizeof *id);
    *id = grpc_slice(request->id);
    call->command.priority = (struct priority_request){
        .action = PRIORITY_GET, .queue = grpc_slice(request->queue), .ids = id, .count = 1};
    grpc_submit(call, COMMAND_PRIORITY, answer_get_by_id);
}
