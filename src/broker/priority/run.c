/* COMMAND_PRIORITY: the life of one, and the actions that need no content. */
#include "broker/node.h"
#include "broker/priority/progress.h"
#include "broker/routing/route.h"

/* Its life */

static void on_next_turn(struct timer *timer)
{
    command_run(CONTAINER_OF(timer, struct priority_progress, next_turn)->command);
}

bool priority_begin(struct command *command)
{
    struct broker *broker = command->progress.broker;
    const struct priority_request *request = &command->priority;
    if (!priority_request_check(request, &command->error))
        return false;
    struct priority_progress *progress = command->progress.notes =
        g_new0(struct priority_progress, 1);
    progress->command = command;
    progress->next_turn.fire = on_next_turn;
    progress->submitted_us = runtime_steady_us(broker->runtime);
    progress->unasked = partition_set_below(PRIORITY_PARTITIONS);
    if (command_is_part(command))
        pull_lines_add_ticket(command);
    return true;
}

static void clear_progress(struct command *command)
{
    struct priority_progress *progress = priority_progress(command);
    timer_stop(command->progress.broker->runtime, &progress->next_turn);
    pull_lines_leave(command);
    pull_lines_remove_ticket(command);
    priority_hold_bytes(command, 0);
    waiter_cancel(&command->progress.waiter);
    point_read_free(progress->read);
    upserts_free(progress->upserts);
    g_clear_pointer(&progress->reports, g_array_unref);
    buffer_free(&progress->last_name);
    g_clear_pointer(&command->progress.notes, g_free);
}

void priority_end(struct command *command)
{
    struct broker *broker = command->progress.broker;
    struct priority_request *request = &command->priority;
    const struct priority_progress *progress = priority_progress(command);
    if (command->error.code != ERROR_NONE) {
        if (request->action == PRIORITY_PULL)
            priority_give_back_all(broker, request);
        request->delivery_count = request->queue_count = 0;
    }
    if (progress == NULL)
        return;
    if (progress->began_us != 0 && progress->line == NULL && command->error.code == ERROR_NONE)
        histogram_record(&broker->priority.figures.answering[request->action],
                         runtime_steady_us(broker->runtime) - progress->began_us);
    if (request->action == PRIORITY_PULL && progress->began_us != 0 &&
        command->error.code == ERROR_NONE && request->delivery_count == 0)
        priority_figures_note_empty_pull(&broker->priority.figures, request->queue);
    route_priority_give_up(command);
    clear_progress(command);
}

/* Waits */

struct shard *priority_await_shard(struct command *command, const struct local_topic *topic,
                                   uint32_t index)
{
    struct shard *shard = local_topic_partition(topic, index)->shard;
    if (!local_topic_check_here(topic, index, &command->error)) {
        command_finish(command);
    } else if (shard->is_loaded) {
        return shard;
    } else if (shard->load_trouble == NULL) {
        priority_hub_await_load(command);
    } else {
        error_set(&command->error, ERROR_UNAVAILABLE,
                  "the queue's owner cannot read it from the disk, so nothing was done: %s",
                  shard->load_trouble);
        command_finish(command);
    }
    return NULL;
}

void priority_yield(struct command *command)
{
    timer_start(command->progress.broker->runtime, &priority_progress(command)->next_turn, 0);
}

void priority_hold_bytes(struct command *command, uint64_t bytes)
{
    struct priority_progress *progress = priority_progress(command);
    command->progress.broker->gathered_bytes -= progress->held_bytes;
    command->progress.broker->gathered_bytes += bytes;
    progress->held_bytes = bytes;
}

bool priority_await_read(struct command *command)
{
    struct point_read *read = priority_progress(command)->read;
    if (point_read_await(read, &command->progress.waiter))
        return false;
    if (read->failure == NULL)
        return true;
    error_set(&command->error, ERROR_UNAVAILABLE,
              "the node cannot read from its disk, so nothing was done; its log says why");
    command_finish(command);
    return false;
}

uint64_t priority_wait_left_ms(const struct command *command)
{
    const struct broker *broker = command->progress.broker;
    uint64_t end_us = priority_progress(command)->submitted_us +
                      MIN(command->priority.wait_ms, PRIORITY_MAX_WAIT_MS) * 1000;
    uint64_t now_us = runtime_steady_us(broker->runtime);
    return broker->phase == BROKER_SERVING && now_us < end_us ? (end_us - now_us + 999) / 1000 : 0;
}

/* Changes */

static void remove_ids(struct command *command, struct shard *shard, uint64_t now_ms)
{
    struct priority_request *request = &command->priority;
    for (size_t i = 0; i < request->count; i++) {
        request->removed += priority_remove(shard->set, request->queue, request->ids[i], now_ms);
        trail_note_removal(command->progress.broker, request->queue, request->ids[i],
                           SLICE("REQUEST"));
    }
}

static void set_limit(struct command *command, struct shard *shard, uint64_t now_ms)
{
    struct priority_request *request = &command->priority;
    priority_set_limit(shard->set, request->queue, request->max_elements);
    shard_tend(shard, now_ms, CHORE_SLICE);
    request->counts = priority_count(shard->set, request->queue);
}

static void delete_queue(struct command *command, struct shard *shard,
                         G_GNUC_UNUSED uint64_t now_ms)
{
    priority_drop_queue(shard->set, command->priority.queue);
}

static void prefetch_settlements(const struct priority_request *request, const struct shard *shard,
                                 size_t first)
{
    struct priority_hint hints[PRIORITY_PREFETCH_ITEMS];
    size_t count = MIN(request->count - first, G_N_ELEMENTS(hints));
    for (size_t i = 0; i < count; i++) {
        const struct priority_settlement *settlement = &request->items[first + i].settlement;
        hints[i] = (struct priority_hint){settlement->id, settlement->score};
    }
    priority_prefetch_all(shard->set, request->queue, hints, count);
}

static void settle(struct command *command, struct shard *shard, uint64_t now_ms)
{
    struct broker *broker = command->progress.broker;
    struct priority_request *request = &command->priority;
    for (size_t i = 0; i < request->count; i++) {
        if (i % PRIORITY_PREFETCH_ITEMS == 0)
            prefetch_settlements(request, shard, i);
        struct priority_settle_item *item = &request->items[i];
        item->is_settled = priority_settle(shard->set, request->queue, &item->settlement, now_ms);
        trail_note_settlement(broker, request->queue, item);
    }
    priority_figures_note_settle(&broker->priority.figures, request);
    pull_lines_wake(broker, request->queue);
}

static void give_back(struct command *command, struct shard *shard, G_GNUC_UNUSED uint64_t now_ms)
{
    const struct priority_request *request = &command->priority;
    for (size_t i = 0; i < request->count; i++)
        priority_give_back(shard->set, request->queue, request->ids[i], request->until_ms);
    pull_lines_wake(command->progress.broker, request->queue);
}

static const struct {
    void (*decide)(struct command *command, struct shard *shard, uint64_t now_ms);
    enum store_need need;
} changes[PRIORITY_ACTION_END] = {
    [PRIORITY_REMOVE] = {remove_ids, NEED_REMOVAL},
    [PRIORITY_SET_LIMIT] = {set_limit, NEED_SETTLING},
    [PRIORITY_DELETE] = {delete_queue, NEED_REMOVAL},
    [PRIORITY_SETTLE] = {settle, NEED_SETTLING},
    [PRIORITY_GIVE_BACK] = {give_back, NEED_SETTLING},
};

static void run_change(struct command *command, struct shard *shard)
{
    enum priority_action action = command->priority.action;
    if (!command_admit(command, changes[action].need))
        return;
    changes[action].decide(command, shard, runtime_wall_ms(command->progress.broker->runtime));
    shard_conclude(shard);
    command_finish_when_durable(command);
}

/* Any action */

static void run_on_queue(struct command *command, const struct local_topic *topic)
{
    struct priority_request *request = &command->priority;
    struct shard *shard =
        priority_await_shard(command, topic, priority_partition_of(request->queue));
    if (shard == NULL)
        return;
    switch (request->action) {
    case PRIORITY_ADD:
        priority_run_add(command, shard);
        break;
    case PRIORITY_PULL:
        priority_run_pull(command, shard);
        break;
    case PRIORITY_PEEK:
    case PRIORITY_GET:
        priority_run_look(command, shard);
        break;
    case PRIORITY_DESCRIBE:
        request->counts = priority_count(shard->set, request->queue);
        command_finish_when_durable(command);
        break;
    default:
        run_change(command, shard);
    }
}

void priority_run(struct command *command, struct local_topic *topic)
{
    struct broker *broker = topic->broker;
    enum priority_action action = command->priority.action;
    if (command->priority.delivery_count > 0) {
        priority_deliver(command, topic);
        return;
    }
    uint64_t began_us = runtime_steady_us(broker->runtime);
    if (priority_progress(command)->began_us == 0 || action == PRIORITY_PULL)
        priority_progress(command)->began_us = began_us;
    if (priority_is_about_all(action))
        priority_run_across(command, topic);
    else
        run_on_queue(command, topic);
    histogram_record(&broker->priority.figures.deciding[action],
                     runtime_steady_us(broker->runtime) - began_us);
}
