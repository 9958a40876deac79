#include "queue/consumer_format.h"

void consumer_event_encode(const struct consumer_event *event, struct buffer *out)
{
    wire_put_varint(out, event->kind);
    wire_put_varint(out, event->offset);
    wire_put_varint(out, event->deadline_ms);
    wire_put_varint(out, event->time_ms);
    wire_put_varint(out, event->nonce);
}

bool consumer_event_decode(struct wire_reader *reader, struct consumer_event *event,
                           struct error *error)
{
    event->kind = wire_get_varint32(reader);
    if (event->kind > CONSUMER_SKIP)
        return error_set(error, ERROR_NEWER_FORMAT, "consumer event %u needs a newer Dray",
                         event->kind);
    event->offset = wire_get_varint(reader);
    event->deadline_ms = wire_get_varint(reader);
    event->time_ms = wire_get_varint(reader);
    event->nonce = wire_get_varint(reader);
    return wire_finished(reader) || error_set(error, ERROR_CORRUPT, "an event is malformed");
}

void consumer_save(const struct consumer *consumer, struct buffer *out)
{
    wire_put_varint(out, consumer->cursor);
    uint64_t previous_offset = 0;
    struct unsettled_walk walk = unsettled_walk_from(&consumer->unsettled, 0);
    for (const struct unsettled *entry; (entry = unsettled_walk_next(&walk)) != NULL;) {
        wire_put_varint(out, entry->offset - previous_offset);
        wire_put_varint(out, entry->state);
        wire_put_varint(out, entry->deliveries);
        wire_put_varint(out, entry->first_delivered_ms);
        wire_put_varint(out, entry->leased_ms);
        wire_put_varint(out, entry->state == UNSETTLED_LEASED ? entry->node.key : 0);
        wire_put_varint(out, entry->nonce);
        previous_offset = entry->offset;
    }
}

bool consumer_restore(struct consumer *consumer, struct slice saved, struct error *error)
{
    struct wire_reader reader = {.rest = saved};
    consumer->cursor = wire_get_varint(&reader);
    for (struct unsettled entry = {0}; wire_has_more(&reader);) {
        entry.offset += wire_get_varint(&reader);
        entry.state = wire_get_varint32(&reader);
        if (entry.state > UNSETTLED_READY)
            return error_set(error, ERROR_NEWER_FORMAT, "message state %u needs a newer Dray",
                             entry.state);
        entry.deliveries = wire_get_varint32(&reader);
        entry.first_delivered_ms = wire_get_varint(&reader);
        entry.leased_ms = wire_get_varint(&reader);
        entry.node.key = wire_get_varint(&reader);
        entry.nonce = wire_get_varint(&reader);
        reader.failed = reader.failed || !consumer_restore_entry(consumer, &entry);
    }
    return wire_finished(&reader) || error_set(error, ERROR_CORRUPT, "a consumer is malformed");
}
