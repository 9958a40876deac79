/* fingerprint.h: 128 bits that stand for a name of any length. */
#pragma once

#include "base/slice.h"

#include <stdint.h>

struct fingerprint {
    uint64_t low;
    uint64_t high;
};

/* The salt keeps clients from choosing names that collide. */
struct fingerprint fingerprint_of(struct slice name, uint64_t salt);
