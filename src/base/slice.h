/* slice.h: a view of bytes that someone else owns. It has no terminator and may hold any byte. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct slice {
    const char *data; /* may be NULL when `size` is 0 */
    size_t size;
};

#define SLICE(literal) ((struct slice){"" literal, sizeof(literal) - 1})

/* The two arguments of a "%.*s" conversion. */
#define SLICE_FORMAT(slice) (int)(slice).size, (slice).size > 0 ? (slice).data : ""

static inline struct slice slice_of(const void *data, size_t size)
{
    return (struct slice){data, size};
}

static inline struct slice slice_of_string(const char *text)
{
    return slice_of(text, strlen(text));
}

static inline bool slice_equal(struct slice left, struct slice right)
{
    return left.size == right.size &&
           (left.size == 0 || memcmp(left.data, right.data, left.size) == 0);
}

/* Bytewise, with a result like strcmp's. */
static inline int slice_compare(struct slice left, struct slice right)
{
    size_t shared = left.size < right.size ? left.size : right.size;
    int order = shared > 0 ? memcmp(left.data, right.data, shared) : 0;
    return order != 0 ? order : (left.size > right.size) - (left.size < right.size);
}

static inline int slice_compare_at(const void *left, const void *right)
{
    return slice_compare(*(const struct slice *)left, *(const struct slice *)right);
}

/* What follows the first `count` bytes, which must exist. */
static inline struct slice slice_after(struct slice slice, size_t count)
{
    return count == 0 ? slice : slice_of(slice.data + count, slice.size - count);
}
