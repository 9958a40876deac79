/* digits.h: numbers of a fixed width, so that a request's size is known before it is written. */
#pragma once

#include "base/buffer.h"

static inline void digits_append(struct buffer *out, uint64_t number, size_t width)
{
    char *digits = buffer_extend(out, width);
    for (; width > 0; number /= 10)
        digits[--width] = (char)('0' + number % 10);
}
