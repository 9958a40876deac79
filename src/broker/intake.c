#include "broker/intake.h"

#include "broker/node.h"
#include "broker/retention.h"

#define FNV_BASIS UINT32_C(2166136261)
#define FNV_PRIME UINT32_C(16777619)

/* Clients may compute this themselves, so it can never change. */
static uint32_t hash_key(struct slice key)
{
    uint32_t hash = FNV_BASIS;
    for (size_t i = 0; i < key.size; i++)
        hash = (hash ^ (uint8_t)key.data[i]) * FNV_PRIME;
    return hash;
}

/* An id ties it so that a repeat meets the first. */
uint32_t intake_fixed_partition(const struct local_topic *topic, const struct new_message *message)
{
    const struct message *content = &message->content;
    if (message->partition != ANY_PARTITION || (content->key.size == 0 && content->id.size == 0))
        return message->partition;
    return hash_key(content->key.size > 0 ? content->key : content->id) % topic->partitions->len;
}

struct new_message intake_moved(const struct message *message, const struct partition *source,
                                const struct local_topic *target)
{
    bool goes_by_key = message->key.size > 0 && local_topic_setting(target, TOPIC_ORDERED) != 0;
    bool keeps_index = !goes_by_key && source->topic->partitions->len == target->partitions->len;
    struct new_message moved = {
        .content = *message,
        .partition = keeps_index ? source->index : ANY_PARTITION,
        .timing = TIMING_NOW,
    };
    moved.content.expires_ms = 0;
    moved.content.has_audience = false;
    moved.content.origin = (struct origin){0};
    return moved;
}

struct new_message intake_ordinary(const struct message *message, const struct partition *source,
                                   const struct local_topic *target)
{
    struct new_message moved = intake_moved(message, source, target);
    moved.timing = TIMING_TOPIC;
    moved.content.expires_ms = message->expires_ms;
    return moved;
}

static struct partition *choose_partition(struct local_topic *topic, struct new_message *message)
{
    message->partition = intake_fixed_partition(topic, message);
    if (message->partition == ANY_PARTITION)
        message->partition = topic->produce_turn =
            (topic->produce_turn + 1) % topic->partitions->len;
    return local_topic_partition(topic, message->partition);
}

/* These two give 0 for now. */

static uint64_t asked_due_ms(const struct local_topic *topic, const struct new_message *message,
                             uint64_t now_ms)
{
    switch (message->timing) {
    case TIMING_TOPIC:
        return time_after(now_ms, local_topic_setting(topic, TOPIC_DELAY_MS));
    case TIMING_DELAY:
        return time_after(now_ms, message->timing_ms);
    case TIMING_AT:
        return message->timing_ms > now_ms ? message->timing_ms : 0;
    case TIMING_NOW:
        return 0;
    }
    UNREACHABLE();
}

static uint64_t due_ms(const struct partition *partition, const struct new_message *message,
                       uint64_t now_ms)
{
    uint64_t asked_ms = asked_due_ms(partition->topic, message, now_ms);

    /* Neither a shorter delay nor a step of the clock may let it overtake another of its key. */
    bool keeps_order = local_topic_setting(partition->topic, TOPIC_ORDERED) != 0 &&
                       message->content.key.size > 0 && message->timing != TIMING_NOW;
    return keeps_order ? MAX(asked_ms, partition->schedule.latest_due_ms) : asked_ms;
}

bool intake_can_ever_fit(const struct local_topic *topic, const struct message *content)
{
    uint64_t cap_bytes = local_topic_setting(topic, TOPIC_RETENTION_BYTES);
    return cap_bytes == 0 || message_record_size(content) <= cap_bytes;
}

struct claim intake_claim(const struct local_topic *topic, const struct new_message *message,
                          uint64_t now_ms)
{
    if (local_topic_setting(topic, TOPIC_RETENTION_BYTES) == 0)
        return (struct claim){0};
    uint64_t bytes = message_record_size(&message->content);
    return (struct claim){bytes, asked_due_ms(topic, message, now_ms) > 0 ? bytes : 0};
}

struct partition *intake_store(struct local_topic *topic, struct new_message *message,
                               uint64_t now_ms)
{
    struct partition *partition = choose_partition(topic, message);
    struct message *content = &message->content;
    content->due_ms = due_ms(partition, message, now_ms);
    uint64_t ttl_ms =
        message->ttl_ms > 0 ? message->ttl_ms : local_topic_setting(partition->topic, TOPIC_TTL_MS);
    uint64_t wait_ms = MAX(content->due_ms, now_ms) - now_ms;
    if (content->expires_ms > 0)
        content->expires_ms += wait_ms;
    else if (ttl_ms > 0 && message->timing != TIMING_NOW)
        content->expires_ms = now_ms + wait_ms + ttl_ms;
    partition_append(partition, content, now_ms);
    topic->totals.produced++;
    return partition;
}

void intake_store_note(struct local_topic *topic, struct slice json)
{
    struct new_message note = {.content = {.payload = json, .is_json = true},
                               .partition = ANY_PARTITION};
    intake_store(topic, &note, runtime_wall_ms(topic->broker->runtime));
    retention_note_produce(topic);
}
