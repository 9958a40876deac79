/* ascii.h: comparing the names and tokens of protocols, where letter case does not count. */
#pragma once

#include "base/slice.h"

#include <glib.h>

/* One of the two must be free of NUL. */
static inline bool ascii_equal_ignoring_case(struct slice left, struct slice right)
{
    return left.size == right.size &&
           (slice_equal(left, right) || g_ascii_strncasecmp(left.data, right.data, left.size) == 0);
}
