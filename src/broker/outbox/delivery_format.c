#include "broker/outbox/delivery_format.h"

#include "queue/schedule.h"

enum {
    RECORD_SIZE_END = 8, /* a message record's size is in the four bytes before this */
};

void delivery_put_heading(struct buffer *out, struct delivery_heading heading)
{
    wire_put_u64(out, heading.partition.topic_id);
    wire_put_u64(out, heading.run);
    wire_put_varint(out, heading.partition.index);
}

bool delivery_open(struct slice question, struct delivery_heading *heading,
                   struct delivery_reader *reader)
{
    *reader = (struct delivery_reader){.records.rest = question};
    heading->partition.topic_id = wire_get_u64(&reader->records);
    heading->run = wire_get_u64(&reader->records);
    heading->partition.index = wire_get_varint32(&reader->records);
    return !reader->records.failed && heading->run != 0 && question.size <= DELIVERY_MAX_BYTES;
}

static bool is_within_limits(const struct message *message)
{
    return message->payload.size <= MESSAGE_MAX_PAYLOAD_BYTES &&
           message->key.size <= MESSAGE_MAX_KEY_BYTES && message->id.size <= MESSAGE_MAX_ID_BYTES &&
           message->due_ms <= SCHEDULE_MAX_DUE_MS;
}

static bool take_message(struct wire_reader *records, struct message *message)
{
    if (records->rest.size < RECORD_SIZE_END)
        return false;
    uint32_t size = wire_load_u32(records->rest.data + RECORD_SIZE_END - sizeof size);
    struct error ignored;
    return message_decode(wire_get_raw(records, size), message, &ignored) &&
           is_within_limits(message);
}

bool delivery_next(struct delivery_reader *reader, struct message *message)
{
    if (!wire_has_more(&reader->records))
        return false;
    if (reader->count++ == DELIVERY_MAX_MESSAGES || !take_message(&reader->records, message))
        reader->records.failed = true;
    return !reader->records.failed;
}
