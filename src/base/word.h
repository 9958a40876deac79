/* word.h: searching text eight bytes at a time, in plain C.
 *
 * A word_mark function sets the top bit of each byte that it is looking for. Only the first mark
 * can be trusted, since a borrow may mark the bytes after it. */
#pragma once

#include "base/wire.h"

#define WORD_BYTES sizeof(uint64_t)
#define WORD_OF(byte) (UINT64_C(0x0101010101010101) * (byte))

static inline uint64_t word_mark_high(uint64_t word)
{
    return word & WORD_OF(0x80);
}

/* `limit` is at most 0x80. */
static inline uint64_t word_mark_below(uint64_t word, uint8_t limit)
{
    return word_mark_high((word - WORD_OF(limit)) & ~word);
}

static inline uint64_t word_mark_equal(uint64_t word, uint8_t byte)
{
    return word_mark_below(word ^ WORD_OF(byte), 1);
}

/* Skips the ASCII that stands for itself in a JSON string. */
static inline const char *word_skip_plain_text(const char *at, const char *end)
{
    for (; (size_t)(end - at) >= WORD_BYTES; at += WORD_BYTES) {
        uint64_t word = wire_load_u64(at);
        uint64_t marks = word_mark_high(word) | word_mark_below(word, ' ') |
                         word_mark_equal(word, '"') | word_mark_equal(word, '\\');
        if (marks != 0)
            return at + __builtin_ctzll(marks) / 8;
    }
    while (at < end && (uint8_t)*at >= ' ' && (uint8_t)*at < 0x80 && *at != '"' && *at != '\\')
        at++;
    return at;
}
