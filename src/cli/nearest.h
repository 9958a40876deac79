/* nearest.h: what a mistyped word was probably meant to be. */
#pragma once

#include <stddef.h>

/* Set `typed` and zero the rest. */
struct nearest {
    const char *typed;
    const char *best; /* NULL until a candidate is close enough */
    size_t distance;
};

/* `candidate` must outlive `nearest`. Of equally close candidates, the first wins. */
void nearest_consider(struct nearest *nearest, const char *candidate);
