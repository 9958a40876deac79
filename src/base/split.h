/* split.h: taking a slice apart. */
#pragma once

#include "base/slice.h"

/* For static tables, where SLICE is not constant enough: {SLICE_PARTS("name")}. */
#define SLICE_PARTS(literal) "" literal, sizeof(literal) - 1

static inline bool slice_contains(struct slice text, char byte)
{
    return text.size > 0 && memchr(text.data, byte, text.size) != NULL;
}

/* Takes what comes before the next `separator`, and drops the separator; or takes all there is. */
static inline struct slice slice_take_until(struct slice *text, char separator)
{
    const char *found = text->size > 0 ? memchr(text->data, separator, text->size) : NULL;
    struct slice whole = *text;
    if (found == NULL) {
        *text = slice_after(whole, whole.size);
        return whole;
    }
    *text = slice_of(found + 1, (size_t)(whole.data + whole.size - (found + 1)));
    return slice_of(whole.data, (size_t)(found - whole.data));
}

/* Drops `prefix` from the front of `text`, if it is there. */
static inline bool slice_take_prefix(struct slice *text, struct slice prefix)
{
    bool found =
        text->size >= prefix.size && slice_equal(slice_of(text->data, prefix.size), prefix);
    if (found)
        *text = slice_after(*text, prefix.size);
    return found;
}
