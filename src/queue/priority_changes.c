#include "queue/priority_changes.h"

/* In the order in which they are stored. */
enum field {
    FIELD_TARGET = 1 << 0,
    FIELD_SLOT_AND_SERIAL = 1 << 1,
    FIELD_QUEUE = 1 << 2,
    FIELD_ID = 1 << 3,
    FIELD_STANDING = 1 << 4,
    FIELD_SCORE_AND_COUNTERS = 1 << 5,
    FIELD_USE = 1 << 6,
    FIELD_EXPIRY_AND_CONTENT = 1 << 7,
    FIELD_LIMIT = 1 << 8,
};

static const unsigned fields_of[CHANGE_KIND_END] = {
    [CHANGE_MESSAGE] = FIELD_SLOT_AND_SERIAL | FIELD_QUEUE | FIELD_ID | FIELD_STANDING |
                       FIELD_SCORE_AND_COUNTERS | FIELD_USE | FIELD_EXPIRY_AND_CONTENT,
    [CHANGE_STANDING] = FIELD_TARGET | FIELD_STANDING,
    [CHANGE_ACK] = FIELD_TARGET | FIELD_STANDING | FIELD_SCORE_AND_COUNTERS | FIELD_USE,
    [CHANGE_NACK] = FIELD_TARGET | FIELD_STANDING | FIELD_SCORE_AND_COUNTERS,
    [CHANGE_REMOVAL] = FIELD_TARGET,
    [CHANGE_LIMIT] = FIELD_QUEUE | FIELD_LIMIT,
    [CHANGE_DROP_QUEUE] = FIELD_QUEUE,
    [CHANGE_UPDATE] =
        FIELD_TARGET | FIELD_STANDING | FIELD_SCORE_AND_COUNTERS | FIELD_EXPIRY_AND_CONTENT,
};

void change_encode(const struct change *change, struct buffer *out)
{
    unsigned fields = fields_of[change->kind];
    wire_put_varint(out, change->kind);
    if (fields & FIELD_TARGET) {
        wire_put_varint(out, change->slot);
        wire_put_varint(out, change->serial % CHANGE_TARGET_SERIALS);
    }
    if (fields & FIELD_SLOT_AND_SERIAL) {
        wire_put_varint(out, change->slot);
        wire_put_varint(out, change->serial);
    }
    if (fields & FIELD_QUEUE)
        wire_put_bytes(out, change->queue);
    if (fields & FIELD_ID)
        wire_put_bytes(out, change->id);
    if (fields & FIELD_STANDING) {
        wire_put_varint(out, 2 * (uint64_t)change->state + change->is_overdue);
        if (change->state != PRIORITY_WAITING)
            wire_put_varint(out, change->until_ms);
    }
    if (fields & FIELD_SCORE_AND_COUNTERS) {
        wire_put_u64(out, score_bits(change->score));
        wire_put_varint(out, change->acks);
        wire_put_varint(out, change->nacks);
        wire_put_varint(out, 2 * (uint64_t)change->streak + change->is_streak_of_acks);
    }
    if (fields & FIELD_USE) {
        wire_put_varint(out, change->used_ms);
        wire_put_bytes(out, change->breakpoint);
    }
    if (fields & FIELD_EXPIRY_AND_CONTENT) {
        wire_put_varint(out, change->expires_ms);
        wire_put_varint(out, change->content.size);
        wire_put_varint(out, change->content.offset);
    }
    if (fields & FIELD_LIMIT)
        wire_put_varint(out, change->max_elements);
}

static inline uint64_t get_up_to(struct wire_reader *reader, uint64_t max)
{
    uint64_t number = wire_get_varint(reader);
    reader->failed |= number > max;
    return number;
}

static struct slice get_sized(struct wire_reader *reader, size_t min, size_t max)
{
    struct slice bytes = wire_get_bytes(reader);
    reader->failed |= bytes.size < min || bytes.size > max;
    return bytes;
}

static void get_standing(struct wire_reader *reader, struct change *change)
{
    uint64_t standing = get_up_to(reader, 2 * PRIORITY_LOCKED + 1);
    change->state = (enum priority_state)(standing / 2);
    change->is_overdue = standing % 2;
    change->until_ms = change->state != PRIORITY_WAITING ? get_up_to(reader, CHANGE_MAX_NUMBER) : 0;
}

static void get_score_and_counters(struct wire_reader *reader, struct change *change)
{
    uint64_t bits = wire_get_u64(reader);
    reader->failed |= bits > score_bits(PRIORITY_MAX_SCORE); /* as are NaNs and negatives */
    memcpy(&change->score, &bits, sizeof bits);
    change->acks = wire_get_varint32(reader);
    change->nacks = wire_get_varint32(reader);
    uint64_t streak = get_up_to(reader, 2 * (uint64_t)UINT32_MAX + 1);
    change->streak = (uint32_t)(streak / 2);
    change->is_streak_of_acks = streak % 2;
}

bool change_decode(struct wire_reader *reader, struct change *change, struct error *error)
{
    uint32_t kind = wire_get_varint32(reader);
    if (reader->failed || kind == 0)
        return error_set(error, ERROR_CORRUPT, "a change to a priority queue has no kind");
    if (kind >= CHANGE_KIND_END)
        return error_set(error, ERROR_NEWER_FORMAT, "priority change %u needs a newer Dray", kind);

    unsigned fields = fields_of[kind];
    change->kind = kind;
    if (fields & (FIELD_TARGET | FIELD_SLOT_AND_SERIAL)) {
        change->slot = (uint32_t)get_up_to(reader, PRIORITY_MAX_MESSAGES - 1);
        change->serial = get_up_to(reader, CHANGE_MAX_NUMBER);
    }
    if (fields & FIELD_QUEUE)
        change->queue = get_sized(reader, 1, PRIORITY_MAX_NAME_BYTES);
    if (fields & FIELD_ID)
        change->id = get_sized(reader, 1, PRIORITY_MAX_NAME_BYTES);
    if (fields & FIELD_STANDING)
        get_standing(reader, change);
    if (fields & FIELD_SCORE_AND_COUNTERS)
        get_score_and_counters(reader, change);
    if (fields & FIELD_USE) {
        change->used_ms = get_up_to(reader, CHANGE_MAX_NUMBER);
        change->breakpoint = get_sized(reader, 0, PRIORITY_MAX_BREAKPOINT_BYTES);
    }
    if (fields & FIELD_EXPIRY_AND_CONTENT) {
        change->expires_ms = get_up_to(reader, CHANGE_MAX_NUMBER);
        change->content.size = wire_get_varint32(reader);
        change->content.offset = get_up_to(reader, CHANGE_MAX_NUMBER);
    }
    if (fields & FIELD_LIMIT)
        change->max_elements = wire_get_varint(reader);
    return !reader->failed ||
           error_set(error, ERROR_CORRUPT, "priority change %u is malformed", kind);
}
