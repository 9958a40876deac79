/* COMMAND_TAIL. It reads only what is durable, so its answer waits for nothing. */
#include "broker/node.h"

static void start_at_end(GArray *offsets, const struct local_topic *topic)
{
    for (uint32_t i = 0; i < topic->partitions->len; i++)
        g_array_append_val(offsets, local_topic_partition(topic, i)->high_watermark);
}

static enum read_status gather(struct command *command, const struct partition *partition)
{
    uint64_t *offset = &g_array_index(command->tail.offsets, uint64_t, partition->index);
    struct log_reader reader = {.log = &partition->log,
                                .waiter = &command->progress.waiter,
                                .end_offset = partition->high_watermark,
                                .offset = *offset};
    enum read_status status = browse_gather(command, &reader, command->tail.max);
    *offset = MAX(*offset, MIN(reader.offset, reader.end_offset));
    return status;
}

/* From a partition chosen by chance, so that a busy one starves no other. */
static enum read_status go_round(struct command *command, const struct local_topic *topic)
{
    uint32_t count = topic->partitions->len;
    if (!command->progress.started)
        command->progress.first_partition =
            (uint32_t)(runtime_random(topic->broker->runtime) % count);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t index = (command->progress.first_partition + i) % count;
        enum read_status status = gather(command, local_topic_partition(topic, index));
        if (status == READ_PENDING)
            command->progress.first_partition = index;
        if (status != READ_END)
            return status;
    }
    return READ_END;
}

void tail_run(struct command *command, struct local_topic *topic)
{
    struct tail *tail = &command->tail;
    ASSERT(tail->max > 0 && tail->max <= COMMAND_MAX_ITEMS);
    if (tail->offsets->len == 0) {
        tail->topic_id = topic->id;
        start_at_end(tail->offsets, topic);
        command_finish(command);
        return;
    }
    for (const uint64_t start = 0; tail->offsets->len < topic->partitions->len;)
        g_array_append_val(tail->offsets, start);

    enum read_status status = go_round(command, topic);
    if (status == READ_PENDING)
        return;
    if (command_delivery_count(command) > 0)
        command->error.code = ERROR_NONE; /* the offsets have moved past what it has */
    else if (status == READ_END && command_park(command, &topic->tails, tail->wait_ms))
        return;
    else
        command_explain_nothing(command);
    command_finish(command);
}

void tail_wake_all(struct timer *timer)
{
    struct local_topic *topic = CONTAINER_OF(timer, struct local_topic, tail_timer);
    struct list woken;
    list_init(&woken);
    list_append_all(&woken, &topic->tails);
    for (struct link *link; (link = list_first(&woken)) != NULL;) {
        struct command *command = command_of_waiter(link);
        command_unpark(command);
        command_run(command);
    }
}
