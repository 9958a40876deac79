/* resp.h: the RESP2 that Redis's drivers share. Each `take` returns false if its part has not come
 * whole, and fails the run if something else has. */
#pragma once

#include "base/buffer.h"
#include "load/fail.h"
#include "load/scan.h"

static inline void put_header(struct buffer *out, char type, uint64_t number)
{
    buffer_append_byte(out, type);
    buffer_append_decimal(out, number);
    buffer_append(out, SLICE("\r\n"));
}

static inline void put_string(struct buffer *out, struct slice string)
{
    put_header(out, '$', string.size);
    buffer_append(out, string);
    buffer_append(out, SLICE("\r\n"));
}

static inline void put_number(struct buffer *out, uint64_t number)
{
    uint64_t digits = 1;
    for (uint64_t left = number; left >= 10; left /= 10)
        digits++;
    put_header(out, '$', digits);
    buffer_append_decimal(out, number);
    buffer_append(out, SLICE("\r\n"));
}

static inline bool take_header(struct slice *rest, struct slice type, uint64_t *number)
{
    struct slice line;
    if (!scan_line(rest, &line))
        return false;
    struct slice fields = line;
    if (!scan_literal(&fields, type) || !scan_decimal(&fields, number))
        fail_quoting("unexpected answer", line);
    return true;
}

static inline bool take_exactly(struct slice *rest, struct slice type, uint64_t expected)
{
    struct slice answer = *rest;
    uint64_t number = 0;
    if (!take_header(rest, type, &number))
        return false;
    if (number != expected)
        fail_quoting("unexpected count", answer);
    return true;
}

static inline bool take_string(struct slice *rest, struct slice *string)
{
    uint64_t size = 0;
    return take_header(rest, SLICE("$"), &size) && scan_counted_line(rest, size, string);
}
