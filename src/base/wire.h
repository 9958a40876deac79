/* wire.h: the integers and byte strings of Dray's binary formats.
 *
 * Fixed-width integers are little-endian. A varint has seven bits a byte, lowest first, with the
 * top bit set on all but the last. A byte string is a varint size and then the bytes. */
#pragma once

#include "base/buffer.h"

#include <endian.h>

enum {
    WIRE_MAX_VARINT_BYTES = 10,
};

static inline uint32_t wire_load_u32(const char *bytes)
{
    uint32_t number;
    memcpy(&number, bytes, sizeof number);
    return le32toh(number);
}

static inline uint64_t wire_load_u64(const char *bytes)
{
    uint64_t number;
    memcpy(&number, bytes, sizeof number);
    return le64toh(number);
}

static inline void wire_store_u32(char *bytes, uint32_t number)
{
    number = htole32(number);
    memcpy(bytes, &number, sizeof number);
}

static inline void wire_store_u64(char *bytes, uint64_t number)
{
    number = htole64(number);
    memcpy(bytes, &number, sizeof number);
}

static inline void wire_put_u64(struct buffer *out, uint64_t number)
{
    wire_store_u64(buffer_extend(out, sizeof number), number);
}

static inline void wire_put_varint(struct buffer *out, uint64_t number)
{
    char *room = buffer_reserve(out, WIRE_MAX_VARINT_BYTES);
    size_t used = 0;
    for (; number >= 0x80; number >>= 7)
        room[used++] = (char)(number | 0x80);
    room[used++] = (char)number;
    out->size += used;
}

static inline size_t wire_varint_size(uint64_t number)
{
    size_t size = 1;
    for (; number >= 0x80; number >>= 7)
        size++;
    return size;
}

static inline void wire_put_bytes(struct buffer *out, struct slice bytes)
{
    wire_put_varint(out, bytes.size);
    buffer_append(out, bytes);
}

/* A read past the end yields zero or nothing and sets `failed`, so one check serves many reads. */
struct wire_reader {
    struct slice rest;
    bool failed;
};

static inline bool wire_has_more(const struct wire_reader *reader)
{
    return reader->rest.size > 0 && !reader->failed;
}

/* Whether every read worked and nothing is left over. */
static inline bool wire_finished(const struct wire_reader *reader)
{
    return reader->rest.size == 0 && !reader->failed;
}

static inline struct slice wire_get_raw(struct wire_reader *reader, uint64_t size)
{
    if (size > reader->rest.size) {
        reader->failed = true;
        return (struct slice){0};
    }
    struct slice bytes = slice_of(reader->rest.data, size);
    reader->rest = slice_after(reader->rest, size);
    return bytes;
}

static inline uint64_t wire_get_u64(struct wire_reader *reader)
{
    struct slice bytes = wire_get_raw(reader, sizeof(uint64_t));
    return bytes.size > 0 ? wire_load_u64(bytes.data) : 0;
}

static inline uint64_t wire_get_varint(struct wire_reader *reader)
{
    uint64_t number = 0;
    for (size_t i = 0; i < reader->rest.size && i < WIRE_MAX_VARINT_BYTES; i++) {
        uint8_t byte = (uint8_t)reader->rest.data[i];
        number |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte < 0x80) {
            reader->rest = slice_after(reader->rest, i + 1);
            return number;
        }
    }
    reader->failed = true;
    return 0;
}

static inline uint32_t wire_get_varint32(struct wire_reader *reader)
{
    uint64_t number = wire_get_varint(reader);
    reader->failed |= number > UINT32_MAX;
    return (uint32_t)number;
}

static inline struct slice wire_get_bytes(struct wire_reader *reader)
{
    return wire_get_raw(reader, wire_get_varint(reader));
}
