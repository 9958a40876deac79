/* scan.h: just enough parsing for the drivers. Each function takes from the front of `rest`, and
 * returns false, taking nothing, if what it seeks is not there. */
#pragma once

#include "base/slice.h"

#include <stdint.h>

static inline bool scan_literal(struct slice *rest, struct slice literal)
{
    if (rest->size < literal.size || memcmp(rest->data, literal.data, literal.size) != 0)
        return false;
    *rest = slice_after(*rest, literal.size);
    return true;
}

static inline bool scan_bytes(struct slice *rest, size_t count, struct slice *bytes)
{
    if (rest->size < count)
        return false;
    *bytes = slice_of(rest->data, count);
    *rest = slice_after(*rest, count);
    return true;
}

/* Takes `end` too, but leaves it out of `before`. */
static inline bool scan_until(struct slice *rest, struct slice end, struct slice *before)
{
    const char *found = rest->size > 0 ? memmem(rest->data, rest->size, end.data, end.size) : NULL;
    if (found == NULL)
        return false;
    *before = slice_of(rest->data, (size_t)(found - rest->data));
    *rest = slice_after(*rest, before->size + end.size);
    return true;
}

static inline bool scan_past(struct slice *rest, struct slice end)
{
    struct slice skipped;
    return scan_until(rest, end, &skipped);
}

/* A line that ends in CRLF. */
static inline bool scan_line(struct slice *rest, struct slice *line)
{
    if (!scan_until(rest, SLICE("\n"), line))
        return false;
    line->size -= line->size > 0;
    return true;
}

/* `count` bytes and then CRLF. */
static inline bool scan_counted_line(struct slice *rest, size_t count, struct slice *line)
{
    if (!scan_bytes(rest, count + 2, line))
        return false;
    line->size = count;
    return true;
}

static inline bool scan_decimal(struct slice *rest, uint64_t *number)
{
    size_t used = 0;
    for (*number = 0; used < rest->size && rest->data[used] >= '0' && rest->data[used] <= '9';)
        *number = *number * 10 + (uint64_t)(rest->data[used++] - '0');
    *rest = slice_after(*rest, used);
    return used > 0;
}
