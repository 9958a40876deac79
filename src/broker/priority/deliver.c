/* The actions that answer with messages. Each chooses them at once, and then waits for the commit
 * and for one read of all their contents, side by side. */
#include "broker/node.h"
#include "broker/priority/content.h"
#include "broker/priority/progress.h"

#define BACKLOG_RETRY_MS UINT64_C(1)

/* Gathering */

static struct slice copy_into(struct buffer *bytes, struct slice text)
{
    struct slice copy = slice_of(bytes->data + bytes->size, text.size);
    buffer_append(bytes, text);
    return copy;
}

/* Until it is decoded, each content's `payload` is the whole of its record. */
static void gather(struct command *command, const struct shard *shard, const GArray *messages)
{
    struct priority_request *request = &command->priority;
    const struct priority_message *chosen = (const void *)messages->data;
    size_t size = 0;
    for (guint i = 0; i < messages->len; i++)
        size += chosen[i].id.size + chosen[i].breakpoint.size + chosen[i].content.size;
    struct point_read *read = priority_progress(command)->read = point_read_create(size);
    priority_hold_bytes(command, size);

    request->delivery_count = messages->len;
    request->deliveries = command_own(command, g_new(struct priority_delivery, messages->len));
    for (guint i = 0; i < messages->len; i++) {
        struct priority_delivery *delivery = &request->deliveries[i];
        *delivery = (struct priority_delivery){.message = chosen[i]};
        delivery->message.id = copy_into(&read->bytes, chosen[i].id);
        delivery->message.breakpoint = copy_into(&read->bytes, chosen[i].breakpoint);
        if (chosen[i].content.size > 0)
            delivery->content.payload =
                point_read_add(read, chosen[i].content.offset, chosen[i].content.size);
    }
    point_read_start(read, &shard->contents);
}

/* False if it has to be left for whoever meets it next. */
static bool discard(struct command *command, const struct local_topic *topic,
                    const struct priority_message *damaged)
{
    struct slice queue = command->priority.queue;
    const struct partition *partition = local_topic_partition(topic, priority_partition_of(queue));
    struct shard *shard = partition->shard;
    if (!partition->is_serving || !shard->is_loaded ||
        !store_has_room(topic->broker->store, NEED_REMOVAL))
        return false;
    uint64_t now_ms = runtime_wall_ms(topic->broker->runtime);
    struct priority_message present;
    if (!priority_find(shard->set, queue, damaged->id, now_ms, &present))
        return true;
    if (present.content.offset == damaged->content.offset)
        shard_discard(shard, queue, damaged->id, now_ms);
    else if (command->priority.action == PRIORITY_PULL)
        priority_give_back(shard->set, queue, damaged->id, damaged->until_ms);
    pull_lines_wake(topic->broker, queue);
    shard_conclude(shard);
    return true;
}

/* Leaves out the deliveries whose contents are lost. False if any of those is still queued. */
static bool decode_contents(struct command *command, const struct local_topic *topic)
{
    struct priority_request *request = &command->priority;
    const struct point *point = (const void *)priority_progress(command)->read->points->data;
    bool has_discarded_all = true;
    size_t kept = 0;
    for (size_t i = 0; i < request->delivery_count; i++) {
        struct priority_delivery *delivery = &request->deliveries[i];
        bool is_sound =
            delivery->message.content.size == 0 ||
            (point++->is_found && content_decode(delivery->content.payload, &delivery->content));
        if (!is_sound)
            has_discarded_all &= discard(command, topic, &delivery->message);
        else if (kept++ != i)
            request->deliveries[kept - 1] = *delivery;
    }
    request->delivery_count = kept;
    return has_discarded_all;
}

static void start_over(struct command *command)
{
    struct priority_progress *progress = priority_progress(command);
    g_clear_pointer(&progress->read, point_read_free);
    priority_hold_bytes(command, 0);
    progress->has_awaited_commit = false;
    command->progress.has_decided = false;
    priority_yield(command);
}

void priority_deliver(struct command *command, struct local_topic *topic)
{
    struct priority_progress *progress = priority_progress(command);
    if (!progress->has_awaited_commit) {
        progress->has_awaited_commit = true;
        if (journal_await(store_journal(topic->broker->store), &command->progress.waiter))
            return;
    }
    if (!priority_await_read(command))
        return;
    size_t chosen_count = command->priority.delivery_count;
    if (decode_contents(command, topic) && command->priority.delivery_count == 0) {
        start_over(command);
        return;
    }
    priority_hold_bytes(command, 0);
    command->progress.gathered = buffer_take(&progress->read->bytes);
    topic->broker->gathered_bytes += command->progress.gathered.size;
    if (command->priority.delivery_count < chosen_count)
        command_finish_when_durable(command);
    else
        command_finish(command);
}

/* Choosing */

static struct priority_selection bounded_selection(const struct priority_request *request)
{
    struct priority_selection selection = request->selection;
    if (selection.max_bytes == 0 || selection.max_bytes > COMMAND_GATHER_BYTES)
        selection.max_bytes = COMMAND_GATHER_BYTES;
    return selection;
}

static GArray *new_messages(guint max)
{
    return g_array_sized_new(FALSE, FALSE, sizeof(struct priority_message), max);
}

static void refuse_for_memory(struct command *command)
{
    command_explain_nothing(command);
    command_finish(command);
}

void priority_run_look(struct command *command, struct shard *shard)
{
    const struct priority_request *request = &command->priority;
    if (!broker_can_gather(command->progress.broker)) {
        refuse_for_memory(command);
        return;
    }
    uint64_t now_ms = runtime_wall_ms(command->progress.broker->runtime);
    g_autoptr(GArray) messages = new_messages(1);
    struct priority_selection selection = bounded_selection(request);
    struct priority_message found;
    if (request->action == PRIORITY_PEEK)
        priority_peek(shard->set, request->queue, &selection, now_ms, messages);
    else if (priority_find(shard->set, request->queue, request->ids[0], now_ms, &found))
        g_array_append_val(messages, found);
    if (messages->len == 0) {
        command_finish_when_durable(command);
        return;
    }
    gather(command, shard, messages);
    priority_deliver(command, shard->partition->topic);
}

static int compare_scores(gconstpointer left_message, gconstpointer right_message)
{
    double left = ((const struct priority_message *)left_message)->score;
    double right = ((const struct priority_message *)right_message)->score;
    return (left > right) - (left < right);
}

/* They are by rank, which differs only for those whose deadline has passed. */
static void sort_by_score(GArray *messages)
{
    const struct priority_message *all = (const void *)messages->data;
    guint sorted = 1;
    while (sorted < messages->len && all[sorted - 1].score <= all[sorted].score)
        sorted++;
    if (sorted < messages->len)
        g_array_sort(messages, compare_scores);
}

/* False if the pull is waiting, or has finished. */
static bool admit_pull(struct command *command, const struct shard *shard)
{
    struct broker *broker = command->progress.broker;
    struct slice queue = command->priority.queue;
    if (!broker_can_gather(broker)) {
        if (pull_lines_join(command))
            pull_lines_wake(broker, queue);
        else
            refuse_for_memory(command);
        return false;
    }
    /* If each of many pulls did a slice of the same backlog, one turn would do all of it. */
    if (shard->is_behind && broker->phase == BROKER_SERVING &&
        priority_queue_is_due(shard->set, queue, runtime_wall_ms(broker->runtime))) {
        timer_start(broker->runtime, &priority_progress(command)->next_turn, BACKLOG_RETRY_MS);
        return false;
    }
    return command_admit(command, NEED_SETTLING);
}

void priority_run_pull(struct command *command, struct shard *shard)
{
    struct broker *broker = command->progress.broker;
    const struct priority_request *request = &command->priority;
    if (!admit_pull(command, shard))
        return;
    g_autoptr(GArray) messages = new_messages(request->selection.max);
    struct priority_selection selection = bounded_selection(request);
    bool is_whole = priority_pull(shard->set, request->queue, &selection, request->lease_ms,
                                  runtime_wall_ms(broker->runtime), messages);
    shard->is_behind |= !is_whole;
    bool has_pulled = command->progress.has_decided = messages->len > 0;
    if (has_pulled) {
        sort_by_score(messages);
        gather(command, shard, messages);
    }
    shard_conclude(shard);
    if (has_pulled)
        priority_deliver(command, shard->partition->topic);
    else if (!is_whole)
        priority_yield(command);
    else if (!pull_lines_join(command))
        command_finish_when_durable(command);
}

/* Giving back */

static void free_command(struct command *command)
{
    command_clear(command);
    g_free(command);
}

/* It is the node's own doing and has no caller, since the user may have lost the right by now. */
void priority_give_back_all(struct broker *broker, const struct priority_request *request)
{
    if (request->delivery_count == 0 || !broker_is_ready(broker))
        return;
    struct command *command = g_new0(struct command, 1);
    struct slice *ids = command_own(command, g_new(struct slice, request->delivery_count));
    for (size_t i = 0; i < request->delivery_count; i++)
        ids[i] = command_own_copy(command, request->deliveries[i].message.id);
    command->kind = COMMAND_PRIORITY;
    command->priority = (struct priority_request){
        .action = PRIORITY_GIVE_BACK,
        .queue = command_own_copy(command, request->queue),
        .count = request->delivery_count,
        .ids = ids,
        .until_ms = request->deliveries[0].message.until_ms,
    };
    command->done = free_command;
    broker_submit(broker, command);
}
