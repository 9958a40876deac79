#include "queue/consumer_format.h"

enum {
    EVENT_IS_INDEPENDENT = 1 << 0,
    EVENT_IS_LAPSE = 1 << 1,
    EVENT_FLAGS = EVENT_IS_INDEPENDENT | EVENT_IS_LAPSE,
};

enum {
    ENTRY_IS_INDEPENDENT = 1 << 8,
    ENTRY_WAS_RENEWED = 1 << 9,
    ENTRY_HAS_ATTEMPT = 1 << 10,
    ENTRY_FLAGS = ENTRY_IS_INDEPENDENT | ENTRY_WAS_RENEWED | ENTRY_HAS_ATTEMPT,
};

void consumer_event_encode(const struct consumer_event *event, struct buffer *out)
{
    wire_put_varint(out, event->kind);
    wire_put_varint(out, event->offset);
    wire_put_varint(out, event->deadline_ms);
    wire_put_varint(out, event->time_ms);
    wire_put_varint(out, event->nonce);
    wire_put_varint(out, event->key);
    wire_put_bytes(out, event->reason);
    uint32_t flags =
        (event->is_independent ? EVENT_IS_INDEPENDENT : 0) | (event->is_lapse ? EVENT_IS_LAPSE : 0);
    if (flags != 0 || event->attempt != 0) {
        wire_put_varint(out, flags);
        wire_put_varint(out, event->attempt);
    }
}

bool consumer_event_decode(struct wire_reader *reader, struct consumer_event *event,
                           struct error *error)
{
    event->kind = wire_get_varint32(reader);
    if (event->kind >= CONSUMER_EVENT_END)
        return error_set(error, ERROR_NEWER_FORMAT, "consumer event %u needs a newer Dray",
                         event->kind);
    event->offset = wire_get_varint(reader);
    event->deadline_ms = wire_get_varint(reader);
    event->time_ms = wire_get_varint(reader);
    event->nonce = wire_get_varint(reader);
    event->key = wire_get_varint(reader);
    event->reason = wire_get_bytes(reader);
    bool has_flags = wire_has_more(reader);
    uint32_t flags = has_flags ? wire_get_varint32(reader) : 0;
    if (flags > EVENT_FLAGS)
        return error_set(error, ERROR_NEWER_FORMAT, "event flags %u need a newer Dray", flags);
    event->is_independent = (flags & EVENT_IS_INDEPENDENT) != 0;
    event->is_lapse = (flags & EVENT_IS_LAPSE) != 0;
    event->attempt = has_flags ? wire_get_varint(reader) : 0;
    return wire_finished(reader) || error_set(error, ERROR_CORRUPT, "an event is malformed");
}

static void save_entry(const struct unsettled *entry, uint64_t attempt, struct buffer *out)
{
    wire_put_varint(out, entry->state | (entry->is_independent ? ENTRY_IS_INDEPENDENT : 0) |
                             (entry->was_renewed ? ENTRY_WAS_RENEWED : 0) |
                             (attempt != 0 ? ENTRY_HAS_ATTEMPT : 0));
    wire_put_varint(out, entry->deliveries);
    wire_put_varint(out, entry->first_taken_ms);
    wire_put_varint(out, entry->leased_ms);
    wire_put_varint(out, unsettled_deadline_ms(entry));
    wire_put_varint(out, entry->nonce);
    wire_put_varint(out, entry->line != NULL ? entry->line->key : 0);
    if (entry->state == UNSETTLED_EXHAUSTED) {
        wire_put_varint(out, entry->was_rejected);
        wire_put_bytes(out, unsettled_reason(entry));
    }
    if (attempt != 0)
        wire_put_varint(out, attempt);
}

uint64_t consumer_save_part(const struct consumer *consumer, uint64_t offset, size_t max,
                            struct buffer *out)
{
    wire_put_varint(out, consumer->cursor);
    uint64_t previous_offset = 0;
    struct unsettled_walk walk = unsettled_walk_from(&consumer->unsettled, offset);
    for (const struct unsettled *entry; (entry = unsettled_walk_next(&walk)) != NULL; max--) {
        if (max == 0)
            return entry->offset;
        wire_put_varint(out, entry->offset - previous_offset);
        save_entry(entry, attempts_id_of(&consumer->attempts, entry), out);
        previous_offset = entry->offset;
    }
    return UINT64_MAX;
}

void consumer_save(const struct consumer *consumer, struct buffer *out)
{
    consumer_save_part(consumer, 0, SIZE_MAX, out);
}

bool consumer_restore(struct consumer *consumer, struct slice saved, struct error *error)
{
    struct wire_reader reader = {.rest = saved};
    consumer->cursor = wire_get_varint(&reader);
    for (struct unsettled entry = {0}; wire_has_more(&reader);) {
        entry.offset += wire_get_varint(&reader);
        uint32_t flags = wire_get_varint32(&reader);
        entry.state = flags & ~(uint32_t)ENTRY_FLAGS;
        entry.is_independent = (flags & ENTRY_IS_INDEPENDENT) != 0;
        entry.was_renewed = (flags & ENTRY_WAS_RENEWED) != 0;
        if (entry.state > UNSETTLED_EXHAUSTED)
            return error_set(error, ERROR_NEWER_FORMAT, "message state %u needs a newer Dray",
                             entry.state);
        entry.deliveries = wire_get_varint32(&reader);
        entry.first_taken_ms = wire_get_varint(&reader);
        entry.leased_ms = wire_get_varint(&reader);
        entry.node.key = wire_get_varint(&reader);
        entry.nonce = wire_get_varint(&reader);
        uint64_t key = wire_get_varint(&reader);
        bool is_exhausted = entry.state == UNSETTLED_EXHAUSTED;
        entry.was_rejected = is_exhausted && wire_get_varint(&reader) != 0;
        struct slice reason = is_exhausted ? wire_get_bytes(&reader) : SLICE("");
        uint64_t attempt = (flags & ENTRY_HAS_ATTEMPT) != 0 ? wire_get_varint(&reader) : 0;
        reader.failed =
            reader.failed || !consumer_restore_entry(consumer, &entry, key, attempt, reason);
    }
    return wire_finished(&reader) || error_set(error, ERROR_CORRUPT, "a consumer is malformed");
}
