#include "store/message.h"

#include <inttypes.h>
#include <xxhash.h>

enum {
    CHECKSUM_BYTES = 4,
    FLAGS_POSITION = 24,
    FIXED_BYTES = 25,
    FLAG_JSON = 1,
};

/* These numbers are stored. */
enum field_tag {
    FIELD_EXPIRY = 1,
    FIELD_ID = 2,
    FIELD_HEADERS = 4,
};

/* No log gets this far. The bound spares a search past damage most of its checksums. */
#define MAX_PLAUSIBLE_NUMBER (UINT64_C(1) << 56)

static uint32_t checksum(struct slice record, uint64_t salt)
{
    struct slice covered = slice_after(record, CHECKSUM_BYTES);
    return (uint32_t)(XXH3_64bits(covered.data, covered.size) ^ salt);
}

static size_t string_size(size_t size)
{
    return wire_varint_size(size) + size;
}

/* An empty field is left out. */
static size_t field_size(size_t size)
{
    return size > 0 ? 1 + string_size(size) : 0;
}

static size_t fields_size(const struct message *message)
{
    return field_size(message->expires_ms > 0 ? sizeof message->expires_ms : 0) +
           field_size(message->id.size) + field_size(message->headers.size);
}

size_t message_record_size(const struct message *message)
{
    return FIXED_BYTES + string_size(message->key.size) + string_size(fields_size(message)) +
           message->payload.size;
}

static void put_field(struct buffer *out, enum field_tag tag, struct slice value)
{
    if (value.size == 0)
        return;
    wire_put_varint(out, tag);
    wire_put_bytes(out, value);
}

static void put_fields(struct buffer *out, const struct message *message)
{
    char expiry[sizeof message->expires_ms];
    wire_store_u64(expiry, message->expires_ms);
    wire_put_varint(out, fields_size(message));
    put_field(out, FIELD_EXPIRY, slice_of(expiry, message->expires_ms > 0 ? sizeof expiry : 0));
    put_field(out, FIELD_ID, message->id);
    put_field(out, FIELD_HEADERS, message->headers);
}

void message_encode(const struct message *message, uint64_t salt, struct buffer *out)
{
    size_t start = out->size;
    buffer_extend(out, FIXED_BYTES);
    wire_put_bytes(out, message->key);
    put_fields(out, message);
    buffer_append(out, message->payload);

    char *record = out->data + start;
    size_t size = out->size - start;
    wire_store_u32(record + 4, (uint32_t)size);
    wire_store_u64(record + 8, message->offset);
    wire_store_u64(record + 16, message->time_ms);
    record[FLAGS_POSITION] = message->is_json ? FLAG_JSON : 0;
    wire_store_u32(record, checksum(slice_of(record, size), salt));
}

static bool read_fields(struct slice fields, struct message *message, struct error *error)
{
    struct wire_reader reader = {.rest = fields};
    while (wire_has_more(&reader)) {
        uint64_t tag = wire_get_varint(&reader);
        struct slice value = wire_get_bytes(&reader);
        if (tag == FIELD_EXPIRY && value.size == sizeof message->expires_ms)
            message->expires_ms = wire_load_u64(value.data);
        else if (tag == FIELD_ID)
            message->id = value;
        else if (tag == FIELD_HEADERS)
            message->headers = value;
        else if (tag % 2 == 1)
            return error_set(error, ERROR_NEWER_FORMAT,
                             "a message has field %" PRIu64 ", which needs a newer Dray", tag);
    }
    return wire_finished(&reader) || error_set(error, ERROR_CORRUPT, "a message is malformed");
}

bool message_decode(struct slice record, struct message *message, struct error *error)
{
    struct wire_reader reader = {.rest = record};
    wire_get_raw(&reader, FIXED_BYTES);
    struct slice key = wire_get_bytes(&reader);
    struct slice fields = wire_get_bytes(&reader);
    if (reader.failed)
        return error_set(error, ERROR_CORRUPT, "a message is malformed");

    *message = (struct message){
        .offset = message_record_offset(record),
        .time_ms = message_record_time_ms(record),
        .key = key,
        .payload = reader.rest,
        .is_json = (record.data[FLAGS_POSITION] & FLAG_JSON) != 0,
    };
    return read_fields(fields, message, error);
}

/* The size of the good record that `bytes` start with, or 0. */
static size_t good_record_size(struct slice bytes, uint64_t salt)
{
    if (bytes.size < FIXED_BYTES)
        return 0;
    size_t size = wire_load_u32(bytes.data + 4);
    bool good = size >= FIXED_BYTES && size <= bytes.size &&
                message_record_offset(bytes) < MAX_PLAUSIBLE_NUMBER &&
                message_record_time_ms(bytes) < MAX_PLAUSIBLE_NUMBER &&
                wire_load_u32(bytes.data) == checksum(slice_of(bytes.data, size), salt);
    return good ? size : 0;
}

size_t message_drop_damage(struct buffer *records, uint64_t salt)
{
    size_t kept = 0;
    size_t damage_end = 0;
    for (size_t position = 0; position < records->size;) {
        size_t size = good_record_size(slice_after(buffer_slice(records), position), salt);
        if (size == 0) {
            /* The damage may be in a size field, so the next record could start at any byte. */
            damage_end = ++position;
            continue;
        }
        if (kept != position)
            memmove(records->data + kept, records->data + position, size);
        kept += size;
        position += size;
    }
    records->size = kept;
    return damage_end;
}
