#include "broker/moves/protocol.h"

#include "store/format.h"

#include <xxhash.h>

void move_begin_question(struct buffer *out, enum move_question kind, struct move_id move)
{
    wire_put_varint(out, kind);
    wire_put_u64(out, move.partition.topic_id);
    wire_put_varint(out, move.partition.index);
    wire_put_varint(out, move.epoch);
}

uint64_t move_take_question(struct wire_reader *reader, struct move_id *move)
{
    uint64_t kind = wire_get_varint(reader);
    move->partition.topic_id = wire_get_u64(reader);
    move->partition.index = wire_get_varint32(reader);
    move->epoch = wire_get_varint(reader);
    return kind;
}

void listed_segment_put(struct buffer *out, struct listed_segment segment)
{
    wire_put_varint(out, segment.kind);
    wire_put_varint(out, segment.first_offset);
    wire_put_varint(out, segment.generation);
    wire_put_varint(out, segment.size);
}

struct listed_segment listed_segment_take(struct wire_reader *reader)
{
    uint64_t kind = wire_get_varint(reader);
    struct listed_segment segment = {.kind =
                                         kind < LOG_KIND_END ? (enum log_kind)kind : LOG_MESSAGES};
    segment.first_offset = wire_get_varint(reader);
    segment.generation = wire_get_varint(reader);
    segment.size = wire_get_varint(reader);
    reader->failed |= kind != segment.kind || segment.size < FILE_HEADER_BYTES;
    return segment;
}

void listing_put(struct buffer *out, const struct listing *listing)
{
    wire_put_varint(out, listing->run);
    for (enum log_kind kind = 0; kind < LOG_KIND_END; kind++)
        wire_put_u64(out, listing->salts[kind]);
    wire_put_bytes(out, listing->segments);
    wire_put_varint(out, listing->is_sealed);
    wire_put_varint(out, listing->revision);
    wire_put_varint(out, listing->state_size);
    wire_put_u64(out, listing->state_checksum);
    wire_put_bytes(out, listing->state_start);
}

bool listing_read(struct slice answer, struct listing *listing)
{
    struct wire_reader reader = {.rest = answer};
    *listing = (struct listing){.run = wire_get_varint(&reader)};
    for (enum log_kind kind = 0; kind < LOG_KIND_END; kind++)
        listing->salts[kind] = wire_get_u64(&reader);
    listing->segments = wire_get_bytes(&reader);
    listing->is_sealed = wire_get_varint(&reader) != 0;
    listing->revision = wire_get_varint(&reader);
    listing->state_size = wire_get_varint(&reader);
    listing->state_checksum = wire_get_u64(&reader);
    listing->state_start = wire_get_bytes(&reader);
    return wire_finished(&reader);
}

uint64_t move_checksum(struct slice bytes)
{
    return XXH3_64bits(bytes.data, bytes.size);
}

bool move_explain_bad_answer(struct error *error)
{
    return error_set(error, ERROR_CORRUPT, "what the source has sent is damaged or malformed");
}
