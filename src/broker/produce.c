/* COMMAND_PRODUCE */
#include "broker/duplicates.h"
#include "broker/node.h"
#include "broker/retention.h"
#include "store/headers.h"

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
    if (cap_bytes > 0 && message_record_size(content) > cap_bytes)
        return error_set(error, ERROR_TOO_LARGE,
                         "the message alone is over the topic's retention_bytes of %" PRIu64,
                         cap_bytes);
    ASSERT(content->id.size <= MESSAGE_MAX_ID_BYTES && message->ttl_ms <= TOPIC_MAX_TTL_MS);
    return headers_check(content->headers, error) &&
           (message->partition == ANY_PARTITION ||
            local_topic_check_partition(topic, message->partition, error));
}

static bool check_messages(struct command *command, const struct local_topic *topic)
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
        content_bytes += message_content_size(&message->content);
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

/* ANY_PARTITION if nothing ties the message to one. An id does, so that a repeat meets the first.
 */
static uint32_t fixed_partition(const struct local_topic *topic, const struct new_message *message)
{
    const struct message *content = &message->content;
    if (message->partition != ANY_PARTITION || (content->key.size == 0 && content->id.size == 0))
        return message->partition;
    return hash_key(content->key.size > 0 ? content->key : content->id) % topic->partitions->len;
}

static uint32_t choose_partition(struct local_topic *topic, const struct new_message *message)
{
    uint32_t fixed = fixed_partition(topic, message);
    if (fixed != ANY_PARTITION)
        return fixed;
    topic->produce_turn = (topic->produce_turn + 1) % topic->partitions->len;
    return topic->produce_turn;
}

static bool is_repeat(const struct local_topic *topic, const struct new_message *message,
                      uint64_t now_ms)
{
    return duplicates_are_checked(topic, &message->content) &&
           duplicates_has(local_topic_partition(topic, fixed_partition(topic, message)),
                          message->content.id, now_ms);
}

static void stamp_expiry(const struct local_topic *topic, struct new_message *message,
                         uint64_t now_ms)
{
    uint64_t ttl_ms =
        message->ttl_ms > 0 ? message->ttl_ms : local_topic_setting(topic, TOPIC_TTL_MS);
    message->content.expires_ms = ttl_ms > 0 ? now_ms + ttl_ms : 0;
}

/* A repeat needs no room, so a retry is answered even when the first try took the last of it. */
static bool check_room(struct command *command, struct local_topic *topic, uint64_t now_ms)
{
    uint64_t record_bytes = 0;
    size_t new_ids = 0;
    for (size_t i = 0; i < command->produce.count; i++) {
        const struct new_message *message = &command->produce.messages[i];
        if (is_repeat(topic, message, now_ms))
            continue;
        record_bytes += message_record_size(&message->content);
        new_ids += duplicates_are_checked(topic, &message->content);
    }
    return duplicates_check_room(topic->broker, new_ids, &command->error) &&
           (record_bytes == 0 || retention_check_room(topic, record_bytes, &command->error));
}

static void store_message(struct local_topic *topic, struct new_message *message, uint64_t now_ms,
                          uint64_t segment_bytes)
{
    struct partition *partition = local_topic_partition(topic, message->partition);
    message->content.offset = partition->log.end_offset;
    message->content.time_ms = MAX(now_ms, partition->log.last_time_ms);
    partition_append(partition, &message->content, segment_bytes);
    if (duplicates_are_checked(topic, &message->content))
        duplicates_remember(partition, message->content.id, now_ms);
    topic->totals.produced++;
}

static void store_messages(struct produce *produce, struct local_topic *topic, uint64_t now_ms)
{
    uint64_t segment_bytes = retention_segment_bytes(topic);
    for (size_t i = 0; i < produce->count; i++) {
        struct new_message *message = &produce->messages[i];
        message->partition = choose_partition(topic, message);
        message->is_duplicate = is_repeat(topic, message, now_ms);
        if (message->is_duplicate)
            topic->totals.duplicates++;
        else
            store_message(topic, message, now_ms, segment_bytes);
    }
}

/* The answer to a repeat waits for the commit too, which may be that of the first try. */
void produce_run(struct command *command, struct local_topic *topic)
{
    uint64_t now_ms = runtime_wall_ms(topic->broker->runtime);
    for (size_t i = 0; i < command->produce.count; i++)
        stamp_expiry(topic, &command->produce.messages[i], now_ms);
    if (!check_messages(command, topic)) {
        command_finish(command);
        return;
    }
    if (!command_admit(command, NEED_MESSAGES))
        return;
    if (!check_room(command, topic, now_ms)) {
        command_finish(command);
        return;
    }
    store_messages(&command->produce, topic, now_ms);
    retention_note_produce(topic);
    command_finish_when_durable(command);
}
