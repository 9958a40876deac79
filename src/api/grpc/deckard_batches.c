/* Add and Remove, whose requests may hold more than one command can. A request is checked whole.
 * Then each queue's share of it takes a lane, and goes down that one command at a time, so that the
 * messages with one id take effect in their order. */
#include "api/grpc/deckard.h"

#include "broker/priority/content.h"

#define TIMELESS_MS (36525 * DAY_MS)

/* Of a message that is given no time to live. Deckard keeps such a one until its next sweep. */
#define FLEETING_MS SECOND_MS

enum {
    MAX_LANES = 64, /* and so the most commands that one call has out */
};

/* The items of one queue that have yet to be submitted. */
struct deckard_share {
    struct slice queue;
    size_t next;
    size_t end;
};

struct deckard_lane {
    struct command command;
    struct deckard_batch *batch;
    struct deckard_share *share; /* NULL unless the command is out */
};

static struct deckard_batch *batch_of(struct grpc_call *call)
{
    return CONTAINER_OF(call, struct deckard_batch, call);
}

/* `count` items, from the one at `first`. */
static struct priority_request request_for(const struct deckard_batch *batch, struct slice queue,
                                           size_t first, size_t count)
{
    struct priority_request request = {.action = batch->action, .queue = queue, .count = count};
    if (batch->action == PRIORITY_ADD)
        request.messages = batch->messages + first;
    else
        request.ids = batch->ids + first;
    return request;
}

/* Answering */

static void answer_failure(struct deckard_batch *batch)
{
    struct error error = *batch->failure;
    if (batch->commands_submitted > 1)
        error_prefix(&error, "one part of the request failed, and others may have taken effect");
    grpc_fail(&batch->call, &error);
}

static void answer(struct deckard_batch *batch)
{
    Blipai__Deckard__RemoveResponse removal = deckard_removal(batch->removed);
    Blipai__Deckard__AddResponse addition = DECKARD_EMPTY(ADD_RESPONSE);
    addition.created_count = (int64_t)batch->created;
    addition.updated_count = (int64_t)batch->updated;
    if (batch->failure != NULL)
        answer_failure(batch);
    else
        grpc_reply(&batch->call, batch->action == PRIORITY_ADD ? &addition.base : &removal.base);
}

/* Submitting */

static size_t item_bytes(const struct deckard_batch *batch, struct slice queue, size_t index)
{
    if (batch->action != PRIORITY_ADD)
        return batch->ids[index].size;
    return new_message_size(queue, &batch->messages[index]);
}

static struct priority_request take_request(const struct deckard_batch *batch,
                                            struct deckard_share *share)
{
    size_t first = share->next;
    size_t end = MIN(share->end, first + PRIORITY_MAX_ITEMS);
    for (uint64_t bytes = 0; share->next < end; share->next++) {
        bytes += item_bytes(batch, share->queue, share->next);
        if (bytes > COMMAND_MAX_PRODUCE_BYTES)
            break;
    }
    return request_for(batch, share->queue, first, share->next - first);
}

static void on_done(struct command *command);

static void submit(struct deckard_lane *lane, struct deckard_share *share)
{
    struct deckard_batch *batch = lane->batch;
    lane->share = share;
    lane->command = (struct command){
        .kind = COMMAND_PRIORITY,
        .caller = batch->call.caller,
        .priority = take_request(batch, share),
        .done = on_done,
    };
    batch->lanes_busy++;
    batch->commands_submitted++;
    broker_submit(batch->call.node->broker, &lane->command);
}

/* What a lane that has been on `share` does next. NULL for nothing. */
static struct deckard_share *choose_share(struct deckard_batch *batch, struct deckard_share *share)
{
    if (batch->failure != NULL || batch->call.is_cancelled)
        return NULL;
    if (share->next < share->end)
        return share;
    return batch->shares_begun < batch->share_count ? &batch->shares[batch->shares_begun++] : NULL;
}

static void on_done(struct command *command)
{
    struct deckard_lane *lane = CONTAINER_OF(command, struct deckard_lane, command);
    struct deckard_batch *batch = lane->batch;
    batch->lanes_busy--;
    batch->created += command->priority.created;
    batch->updated += command->priority.updated;
    batch->removed += command->priority.removed;
    if (command->error.code != ERROR_NONE && batch->failure == NULL)
        batch->failure = &command->error; /* no lane is used again */
    command_clear(command);

    struct deckard_share *next = choose_share(batch, g_steal_pointer(&lane->share));
    if (next != NULL)
        submit(lane, next);
    else if (batch->lanes_busy == 0)
        answer(batch);
}

static void begin(struct deckard_batch *batch)
{
    batch->shares_begun = batch->lane_count = MIN(batch->share_count, MAX_LANES);
    batch->lanes = grpc_allocate(&batch->call, batch->lane_count, sizeof *batch->lanes);
    for (size_t i = 0; i < batch->lane_count; i++) {
        batch->lanes[i].batch = batch;
        submit(&batch->lanes[i], &batch->shares[i]);
    }
}

void deckard_cancel_batch(struct grpc_call *call)
{
    struct deckard_batch *batch = batch_of(call);
    for (size_t i = 0; i < batch->lane_count; i++) {
        if (batch->lanes[i].share != NULL)
            broker_cancel(call->node->broker, &batch->lanes[i].command);
    }
}

/* Checks the item at `index`, which stood at `place` in the request. */
static bool check_item(const struct deckard_batch *batch, struct slice queue, size_t index,
                       size_t place, struct error *error)
{
    struct priority_request request = request_for(batch, queue, index, 1);
    return priority_request_check(&request, error) || error_prefix(error, "message %zu", place);
}

/* Add */

static uint64_t life_ms(const Blipai__Deckard__AddMessage *message)
{
    if (message->ttl_minutes == 0 && !message->timeless)
        return FLEETING_MS;
    int64_t most = PRIORITY_MAX_SPAN_MS / MINUTE_MS;
    int64_t total_ms = CLAMP(message->ttl_minutes, -most, most) * (int64_t)MINUTE_MS +
                       (message->timeless ? (int64_t)TIMELESS_MS : 0);
    return (uint64_t)MAX(total_ms, 0);
}

static struct priority_new_message read_message(struct grpc_call *call,
                                                const Blipai__Deckard__AddMessage *message)
{
    return (struct priority_new_message){
        .addition = {.id = grpc_slice(message->id),
                     .score = message->score,
                     .has_ttl = true,
                     .ttl_ms = life_ms(message)},
        .content = deckard_read_content(call, message),
    };
}

struct placing {
    struct slice queue;
    size_t place; /* in the request */
};

static int compare_queues(const void *left, const void *right)
{
    return slice_compare(((const struct placing *)left)->queue,
                         ((const struct placing *)right)->queue);
}

/* Of struct placing. GLib's sort is stable. */
static GArray *order_by_queue(const Blipai__Deckard__AddRequest *request)
{
    GArray *order =
        g_array_sized_new(FALSE, FALSE, sizeof(struct placing), (guint)request->n_messages);
    for (size_t i = 0; i < request->n_messages; i++) {
        struct placing placing = {grpc_slice(request->messages[i]->queue), i};
        g_array_append_val(order, placing);
    }
    g_array_sort(order, compare_queues);
    return order;
}

static bool read_add(struct deckard_batch *batch, struct error *error)
{
    struct grpc_call *call = &batch->call;
    const Blipai__Deckard__AddRequest *request = call->request;
    if (request->n_messages == 0)
        return error_set(error, ERROR_INVALID, "the request has no messages");
    batch->messages = grpc_allocate(call, request->n_messages, sizeof *batch->messages);
    batch->shares = grpc_allocate(call, request->n_messages, sizeof *batch->shares);

    g_autoptr(GArray) order = order_by_queue(request);
    struct deckard_share *share = NULL;
    for (size_t i = 0; i < order->len; i++) {
        struct placing placing = g_array_index(order, struct placing, i);
        batch->messages[i] = read_message(call, request->messages[placing.place]);
        if (!check_item(batch, placing.queue, i, placing.place, error))
            return false;
        if (share == NULL || !slice_equal(share->queue, placing.queue)) {
            if (!deckard_check_produce(call, placing.queue, error))
                return false;
            share = &batch->shares[batch->share_count++];
            *share = (struct deckard_share){.queue = placing.queue, .next = i};
        }
        share->end = i + 1;
    }
    return true;
}

void deckard_run_add(struct grpc_call *call)
{
    struct deckard_batch *batch = batch_of(call);
    struct error error;
    batch->action = PRIORITY_ADD;
    if (read_add(batch, &error))
        begin(batch);
    else
        grpc_fail(call, &error);
}

/* Remove. To Deckard's clients an empty name is only one that nothing has. */

static bool read_remove(struct deckard_batch *batch, struct error *error)
{
    struct grpc_call *call = &batch->call;
    const Blipai__Deckard__RemoveRequest *request = call->request;
    struct deckard_share *share = batch->shares = grpc_allocate(call, 1, sizeof *share);
    batch->share_count = 1;
    batch->ids = grpc_allocate(call, request->n_ids + 1, sizeof *batch->ids);
    share->queue = grpc_slice(request->queue);
    for (size_t i = 0; i < request->n_ids; i++) {
        batch->ids[share->end] = grpc_slice(request->ids[i]);
        if (request->ids[i].len > 0 && !check_item(batch, share->queue, share->end++, i, error))
            return false;
    }
    return true;
}

void deckard_run_remove(struct grpc_call *call)
{
    const Blipai__Deckard__RemoveRequest *request = call->request;
    struct deckard_batch *batch = batch_of(call);
    struct error error;
    batch->action = PRIORITY_REMOVE;
    if (request->queue.len == 0)
        answer(batch);
    else if (read_remove(batch, &error))
        begin(batch);
    else
        grpc_fail(call, &error);
}
