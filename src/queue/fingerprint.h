/* fingerprint.h: 128 bits that stand for a name of any length. */
#pragma once

#include "base/wire.h"

#include <stdint.h>

struct fingerprint {
    uint64_t low;
    uint64_t high;
};

/* The salt keeps clients from choosing names that collide. */
struct fingerprint fingerprint_of(struct slice name, uint64_t salt);

static inline bool fingerprint_equal(struct fingerprint left, struct fingerprint right)
{
    return left.low == right.low && left.high == right.high;
}

/* As bytes, a fingerprint is two 8-byte integers, the low half first. */
static inline void fingerprint_put(struct buffer *out, struct fingerprint fingerprint)
{
    wire_put_u64(out, fingerprint.low);
    wire_put_u64(out, fingerprint.high);
}

static inline struct fingerprint fingerprint_get(struct wire_reader *reader)
{
    uint64_t low = wire_get_u64(reader);
    return (struct fingerprint){.low = low, .high = wire_get_u64(reader)};
}
