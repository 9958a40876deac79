/* message.h: a message, and its record in the journal and in segments.
 *
 *   offset  size
 *        0     4  low half of XXH3 of the rest, seeded with the log's salt
 *        4     4  size of the whole record
 *        8     8  offset
 *       16     8  commit time, Unix milliseconds
 *       24     1  flags
 *       25        key, as a byte string
 *                 optional fields, as a byte string of (varint tag, byte string) pairs
 *                 payload, to the end
 *
 * A reader skips an unknown field with an even tag, and refuses one with an odd tag. The salt is
 * never shown to clients, so no payload can pass for a record when a reader searches past damage. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/units.h"

#define MESSAGE_MAX_PAYLOAD_BYTES MIB
#define MESSAGE_MAX_KEY_BYTES (64 * KIB)

struct message {
    uint64_t offset;
    uint64_t time_ms;
    struct slice key; /* empty for none */
    struct slice payload;
    bool is_json; /* the payload is known to be one JSON text; false says nothing */
};
