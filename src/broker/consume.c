/* COMMAND_CONSUME. A message is read before it is leased, so a failed read leaves no lease. The
 * answer does not wait for the leases' commit: losing one only brings a redelivery forward. */
#include "broker/leases.h"
#include "broker/node.h"
#include "broker/polls.h"

#include <inttypes.h>

/* One consume's visit to one partition. */
struct visit {
    struct command *command;
    struct partition *partition;
    struct log_reader reader;
    uint64_t now_ms;
    uint64_t deadline_ms;
};

static uint64_t new_nonce(struct runtime *runtime)
{
    return runtime_random(runtime) % INT64_MAX + 1;
}

static void lease(struct visit *visit, const struct message *message)
{
    struct partition *partition = visit->partition;
    struct consumer_event event = {
        .kind = CONSUMER_LEASE,
        .offset = message->offset,
        .deadline_ms = visit->deadline_ms,
        .time_ms = visit->now_ms,
        .nonce = new_nonce(partition->topic->broker->runtime),
    };
    partition_decide(partition, &event);
    partition->topic->totals.delivered++;

    struct delivery delivery = {
        .message = *message,
        .receipt = {partition->index, message->offset, event.nonce},
        .deliveries = consumer_deliveries(&partition->consumer, message->offset),
        .lease_expires_at_ms = event.deadline_ms,
    };
    command_gather(visit->command, &delivery);
}

/* Settles messages without a lease: one that is due again, or a run from the cursor on. */
static void pass_over(struct partition *partition, uint64_t from, uint64_t to)
{
    bool were_delivered = from < partition->consumer.cursor;
    struct consumer_event event = {.kind = were_delivered ? CONSUMER_SETTLE : CONSUMER_SKIP,
                                   .offset = were_delivered ? from : to};
    partition_decide(partition, &event);
    leases_note_settled(partition);
}

/* The log lacks these messages, though the consumer has not settled them: they were damaged. */
static void skip_unreadable(struct partition *partition, uint64_t from, uint64_t to)
{
    pass_over(partition, from, to);
    partition->topic->totals.corrupt += to - from;
    log_write(partition->topic->broker->runtime->logger, LOG_ERROR,
              "topic %s, partition %" PRIu32 ": skipped %" PRIu64
              " unreadable message(s) at offset %" PRIu64,
              local_topic_name(partition->topic), partition->index, to - from, from);
}

static bool has_expired(const struct message *message, uint64_t now_ms)
{
    return message->expires_ms > 0 && message->expires_ms <= now_ms;
}

/* Reads on from `offset`, and moves it past a run of expired messages, which take one record. */
static enum read_status read_past_expired(struct visit *visit, uint64_t *offset,
                                          struct message *message)
{
    uint64_t first = *offset;
    enum read_status status;
    while ((status = log_reader_next(&visit->reader, message, &visit->command->error)) ==
               READ_DONE &&
           message->offset == *offset && has_expired(message, visit->now_ms))
        ++*offset;
    if (*offset > first) {
        pass_over(visit->partition, first, *offset);
        visit->partition->topic->totals.expired += *offset - first;
    }
    return status;
}

static enum read_status deliver(struct visit *visit, uint64_t offset)
{
    struct partition *partition = visit->partition;
    struct log_reader *reader = &visit->reader;
    bool is_redelivery = offset < partition->consumer.cursor;
    reader->end_offset = is_redelivery ? offset + 1 : partition->high_watermark;
    reader->reads_ahead = !is_redelivery;
    log_reader_seek(reader, offset);

    struct message message;
    enum read_status status = read_past_expired(visit, &offset, &message);
    uint64_t reached =
        status == READ_DONE ? message.offset : MIN(reader->offset, reader->end_offset);
    if (reached > offset)
        skip_unreadable(partition, offset, reached);
    if (status == READ_DONE && !has_expired(&message, visit->now_ms))
        lease(visit, &message);
    return status;
}

/* False if the command is now waiting for the store, or has been refused by it. A failed read
 * leaves its error in the command. */
static bool take_from(struct command *command, struct partition *partition)
{
    struct visit visit = {
        .command = command,
        .partition = partition,
        .reader = {.log = &partition->log, .waiter = &command->progress.waiter},
        .now_ms = runtime_wall_ms(command->progress.broker->runtime),
    };
    visit.deadline_ms = visit.now_ms + leases_length_ms(partition, command->consume.lease_ms);

    enum read_status status = READ_DONE;
    while (status != READ_PENDING && status != READ_FAILED &&
           command_can_gather(command, command->consume.max)) {
        uint64_t offset = partition_next_delivery(partition);
        if (offset == NO_OFFSET)
            break;
        /* Leases already taken must reach the client, so they never wait for room for more. */
        if (command_delivery_count(command) > 0 &&
            !store_has_room(command->progress.broker->store, NEED_SETTLING))
            break;
        if (command_delivery_count(command) == 0 && !command_admit(command, NEED_SETTLING))
            return false;
        status = deliver(&visit, offset);
    }
    leases_watch(partition);
    return status != READ_PENDING;
}

/* Goes on round the partitions from where it left off. False if take_from was. */
static bool go_round(struct command *command, struct local_topic *topic)
{
    struct command_progress *progress = &command->progress;
    uint32_t count = command->consume.partition == ANY_PARTITION ? topic->partitions->len : 1;
    for (;
         progress->partitions_visited < count && command_can_gather(command, command->consume.max);
         progress->partitions_visited++) {
        uint32_t turn = progress->first_partition + progress->partitions_visited;
        struct partition *partition = local_topic_partition(topic, turn % topic->partitions->len);
        if (partition_next_delivery(partition) != NO_OFFSET && !take_from(command, partition))
            return false;
    }
    return true;
}

static bool start(struct command *command, struct local_topic *topic)
{
    const struct consume *consume = &command->consume;
    ASSERT(consume->max > 0 && consume->max <= COMMAND_MAX_ITEMS);
    if (consume->partition != ANY_PARTITION) {
        command->progress.first_partition = consume->partition;
        return local_topic_check_partition(topic, consume->partition, &command->error);
    }
    command->progress.first_partition = topic->consume_turn;
    topic->consume_turn = (topic->consume_turn + 1) % topic->partitions->len;
    return true;
}

/* Leases that were taken before a wait for the store may have ended during it. Then the command
 * gives back the rest and settles for a single message, which it never holds across a wait. */
static void drop_if_stale(struct command *command, struct local_topic *topic)
{
    uint64_t now_ms = runtime_wall_ms(topic->broker->runtime);
    for (guint i = 0; i < command_delivery_count(command); i++) {
        struct receipt receipt = g_array_index(command->deliveries, struct delivery, i).receipt;
        const struct partition *partition = local_topic_partition(topic, receipt.partition);
        if (!consumer_holds(&partition->consumer, receipt.offset, receipt.nonce, now_ms)) {
            consume_undo(command);
            command_drop_deliveries(command);
            command->consume.max = 1;
            command->progress.partitions_visited = 0;
            return;
        }
    }
}

void consume_run(struct command *command, struct local_topic *topic)
{
    if (command_delivery_count(command) > 0)
        drop_if_stale(command, topic);
    if (!command->progress.started && !start(command, topic)) {
        command_finish(command);
        return;
    }
    if (!go_round(command, topic))
        return;

    if (command_delivery_count(command) > 0) {
        command->error.code = ERROR_NONE; /* one failed read does not spoil what others gave */
    } else {
        if (command->error.code == ERROR_NONE && polls_park(command, topic))
            return;
        command_explain_nothing(command);
    }
    command_finish(command);
}

void consume_undo(struct command *command)
{
    struct broker *broker = command->progress.broker;
    struct local_topic *topic = local_topic_find(broker, command->progress.topic_id);
    if (topic == NULL || !broker_is_deciding(broker))
        return;
    uint64_t now_ms = runtime_wall_ms(broker->runtime);
    for (guint i = 0; i < command_delivery_count(command); i++) {
        struct settlement release = {
            .receipt = g_array_index(command->deliveries, struct delivery, i).receipt,
            .action = SETTLE_RELEASE,
        };
        leases_settle(topic, &release, now_ms);
    }
}
