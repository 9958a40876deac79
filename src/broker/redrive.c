/* COMMAND_REDRIVE. Each letter enters its target and is settled in one batch. One that has to stay
 * becomes a tracked message, so that the cursor can go on past it. */
#include "broker/intake.h"
#include "broker/node.h"
#include "broker/produce.h"
#include "broker/retention.h"
#include "broker/scan.h"
#include "store/headers.h"

/* Where a redrive stands in its present partition. */
struct place {
    uint64_t offset;
    uint64_t end_offset; /* as it was at first, so that letters which fail again are left alone */
    uint64_t to_id;
    bool has_begun;
};

/* NULL if the letter stays. */
static struct local_topic *target_for(const struct command *command, const struct message *letter)
{
    const struct redrive *redrive = &command->redrive;
    const struct place *place = command->progress.notes;
    if (redrive->key.size > 0 && !slice_equal(redrive->key, letter->key))
        return NULL;
    if (redrive->to.size > 0)
        return local_topic_find(command->progress.broker, place->to_id);
    struct local_topic *source =
        local_topic_find(command->progress.broker, letter->origin.topic_id);
    bool can_return = source != NULL && source->id != command->progress.topic_id &&
                      local_consumer_find(source, letter->origin.consumer_id) != NULL;
    return can_return ? source : NULL;
}

static bool move_letter(struct command *command, struct scan *scan, const struct message *letter,
                        struct local_topic *target)
{
    if (!retention_check_room(target, message_record_size(letter), &command->error))
        return false;
    struct buffer headers = {0};
    headers_put_clients(&headers, letter->headers);
    struct new_message moved = intake_ordinary(letter, scan->reading->partition, target);
    if (command->redrive.to.size == 0) {
        moved = intake_moved(letter, scan->reading->partition, target);
        moved.partition = letter->origin.partition;
        moved.content.has_audience = true;
        moved.content.audience = letter->origin.consumer_id;
    }
    moved.content.headers = buffer_slice(&headers);
    moved.content.origin = (struct origin){0};
    moved.content.expires_ms = 0;
    intake_store(target, &moved, scan->now_ms);
    retention_note_produce(target);
    buffer_free(&headers);

    reading_pass_over(scan->reading, letter->offset, letter->offset + 1);
    scan->reading->consumer->totals.acked++;
    command->redrive.moved++;
    return true;
}

/* The first message from `offset` on that a worker could be given, or NO_OFFSET. */
static uint64_t next_letter(const struct reading *reading, const struct place *place)
{
    const struct consumer *state = &reading->state;
    struct unsettled_walk walk = unsettled_walk_from(&state->unsettled, place->offset);
    for (const struct unsettled *entry; (entry = unsettled_walk_next(&walk)) != NULL;) {
        if (entry->state == UNSETTLED_READY)
            return entry->offset;
    }
    return MAX(state->cursor, place->offset);
}

static enum read_status handle_letter(struct command *command, struct scan *scan, uint64_t offset)
{
    struct place *place = command->progress.notes;
    const struct consumer *state = &scan->reading->state;
    struct message letter;
    place->offset = offset;
    enum read_status status = scan_take(scan, offset, &letter);
    if (status != READ_DONE)
        return status == READ_END ? READ_DONE : status;

    bool is_tracked = letter.offset < state->cursor;
    bool is_blocked = !is_tracked && consumer_blocks(state, scan_order_key(scan, &letter), NULL);
    struct local_topic *target = is_blocked ? NULL : target_for(command, &letter);
    place->offset = letter.offset + 1;
    if (target != NULL)
        return move_letter(command, scan, &letter, target) ? READ_DONE : READ_FAILED;
    if (is_tracked)
        return READ_DONE;
    if (state->unsettled.count >= reading_limits(scan->reading).max_unsettled)
        return READ_END;
    scan_track(scan, &letter);
    return READ_DONE;
}

static enum read_status redrive_partition(struct command *command, struct reading *reading)
{
    struct command_progress *progress = &command->progress;
    struct place *place = progress->notes;
    if (!place->has_begun)
        *place = (struct place){0, reading->partition->high_watermark, place->to_id, true};

    struct scan scan = scan_begin(reading, &progress->waiter, &command->error);
    enum read_status status = READ_DONE;
    while (status == READ_DONE && command->redrive.moved < command->redrive.limit) {
        /* A seek may have moved the cursor back meanwhile. */
        place->offset = MIN(place->offset, reading->state.cursor);
        uint64_t offset = next_letter(reading, place);
        if (offset >= place->end_offset)
            break;
        enum admission admission =
            store_admit(progress->broker->store, NEED_MOVING, &progress->waiter, &command->error);
        if (admission != ADMITTED)
            return admission == ADMISSION_PENDING ? READ_PENDING : READ_FAILED;
        status = handle_letter(command, &scan, offset);
    }
    return status;
}

static bool start(struct command *command, const struct local_topic *topic)
{
    struct place *place = command->progress.notes = g_new0(struct place, 1);
    if (command->redrive.to.size == 0)
        return true;
    const struct local_topic *to =
        local_topic_named(topic->broker, command->redrive.to, &command->error);
    if (to == NULL)
        return error_prefix(&command->error, "to");
    if (to == topic)
        return error_set(&command->error, ERROR_INVALID,
                         "to is the topic that holds the dead letters: name another, or none");
    place->to_id = to->id;
    return produce_check_target(to, &command->error);
}

static uint64_t count_unsettled(const struct local_consumer *consumer)
{
    uint64_t count = 0;
    for (uint32_t i = 0; i < consumer->readings->len; i++) {
        const struct reading *reading = local_consumer_reading(consumer, i);
        count += reading->state.unsettled.count + reading->partition->schedule.count +
                 (reading->partition->log.end_offset - reading->state.cursor);
    }
    return count;
}

void redrive_run(struct command *command, struct local_topic *topic)
{
    struct command_progress *progress = &command->progress;
    struct local_consumer *consumer = command_find_consumer(command, topic, SLICE(""));
    if (consumer != NULL && (progress->started || start(command, topic))) {
        enum read_status status = READ_END;
        for (; progress->partitions_visited < topic->partitions->len && status != READ_FAILED;
             progress->partitions_visited++) {
            status = redrive_partition(
                command, local_consumer_reading(consumer, progress->partitions_visited));
            if (status == READ_PENDING)
                return;
            ((struct place *)progress->notes)->has_begun = false;
        }
        command->redrive.remaining = count_unsettled(consumer);
    }
    if (command->redrive.moved > 0)
        command->error.code = ERROR_NONE; /* the counts say that it stopped short */
    command_finish_when_durable(command);
}
