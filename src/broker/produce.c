/* COMMAND_PRODUCE */
#include "broker/node.h"
#include "broker/retention.h"

#include <inttypes.h>

#define FNV_BASIS UINT32_C(2166136261)
#define FNV_PRIME UINT32_C(16777619)

static bool check_message(const struct new_message *message, const struct local_topic *topic,
                          struct error *error)
{
    const struct message *content = &message->content;
    uint64_t cap_bytes = local_topic_setting(topic, TOPIC_RETENTION_BYTES);
    if (content->payload.size == 0)
        return error_set(error, ERROR_INVALID, "message required: the payload is empty");
    if (content->payload.size > MESSAGE_MAX_PAYLOAD_BYTES)
        return error_set(error, ERROR_TOO_LARGE,
                         "the payload is over the limit of %" PRIu64 " bytes",
                         MESSAGE_MAX_PAYLOAD_BYTES);
    if (content->key.size > MESSAGE_MAX_KEY_BYTES)
        return error_set(error, ERROR_TOO_LARGE, "the key is over the limit of %" PRIu64 " bytes",
                         MESSAGE_MAX_KEY_BYTES);
    if (cap_bytes > 0 && message_record_bound(content) > cap_bytes)
        return error_set(error, ERROR_TOO_LARGE,
                         "the message alone is over the topic's retention_bytes of %" PRIu64,
                         cap_bytes);
    return message->partition == ANY_PARTITION ||
           local_topic_check_partition(topic, message->partition, error);
}

/* Also adds up the room that the messages' records will take. */
static bool check_messages(struct command *command, const struct local_topic *topic,
                           uint64_t *record_bytes)
{
    struct produce *produce = &command->produce;
    ASSERT(produce->count > 0 && produce->count <= COMMAND_MAX_ITEMS);
    uint64_t content_bytes = 0;
    for (size_t i = 0; i < produce->count; i++) {
        const struct new_message *message = &produce->messages[i];
        bool is_known_bad = produce->last_fault != NULL && i == produce->count - 1;
        if (is_known_bad)
            command->error = *produce->last_fault;
        if (is_known_bad || !check_message(message, topic, &command->error)) {
            produce->has_culprit = true;
            produce->culprit = i;
            return false;
        }
        content_bytes += message->content.key.size + message->content.payload.size;
        *record_bytes += message_record_bound(&message->content);
    }
    return content_bytes <= COMMAND_MAX_PRODUCE_BYTES ||
           error_set(&command->error, ERROR_TOO_LARGE,
                     "the batch is over the limit of %" PRIu64 " bytes; split it",
                     COMMAND_MAX_PRODUCE_BYTES);
}

/* Clients may compute this themselves, so it can never change. */
static uint32_t hash_key(struct slice key)
{
    uint32_t hash = FNV_BASIS;
    for (size_t i = 0; i < key.size; i++)
        hash = (hash ^ (uint8_t)key.data[i]) * FNV_PRIME;
    return hash;
}

static uint32_t choose_partition(struct local_topic *topic, const struct new_message *message)
{
    if (message->partition != ANY_PARTITION)
        return message->partition;
    if (message->content.key.size > 0)
        return hash_key(message->content.key) % topic->partitions->len;
    topic->produce_turn = (topic->produce_turn + 1) % topic->partitions->len;
    return topic->produce_turn;
}

static void append_messages(struct produce *produce, struct local_topic *topic)
{
    uint64_t now_ms = runtime_wall_ms(topic->broker->runtime);
    uint64_t segment_bytes = retention_segment_bytes(topic);
    for (size_t i = 0; i < produce->count; i++) {
        struct new_message *message = &produce->messages[i];
        message->partition = choose_partition(topic, message);
        struct partition *partition = local_topic_partition(topic, message->partition);
        message->content.offset = partition->log.end_offset;
        message->content.time_ms = MAX(now_ms, partition->log.last_time_ms);
        partition_append(partition, &message->content, segment_bytes);
    }
    topic->totals.produced += produce->count;
}

void produce_run(struct command *command, struct local_topic *topic)
{
    uint64_t record_bytes = 0;
    if (!check_messages(command, topic, &record_bytes)) {
        command_finish(command);
        return;
    }
    if (!command_admit(command, NEED_MESSAGES))
        return;
    if (!retention_check_room(topic, record_bytes, &command->error)) {
        command_finish(command);
        return;
    }
    append_messages(&command->produce, topic);
    retention_note_produce(topic);
    command_finish_when_durable(command);
}
