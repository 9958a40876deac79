/* histogram.h: latencies in fixed buckets, for metrics. A zeroed histogram is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    HISTOGRAM_BOUNDS = 16,
};

/* Each bucket's inclusive upper bound. One more bucket takes the rest. */
extern const uint64_t histogram_bounds_us[HISTOGRAM_BOUNDS];

struct histogram {
    uint64_t buckets[HISTOGRAM_BOUNDS + 1]; /* not cumulative */
    uint64_t sum_us;
};

void histogram_record(struct histogram *histogram, uint64_t duration_us);
