/* latency.h: percentiles of any number of durations in fixed memory, true to within 1%. A zeroed
 * record is empty. */
#pragma once

#include <stdint.h>

enum {
    LATENCY_PRECISION_BITS = 7,
    LATENCY_BUCKETS = (32 - LATENCY_PRECISION_BITS + 1) << LATENCY_PRECISION_BITS,
};

struct latency {
    uint64_t count;
    uint64_t max_us;
    uint64_t buckets[LATENCY_BUCKETS];
};

void latency_record(struct latency *latency, uint64_t duration_us);

/* The least duration that at least `per_mille` thousandths of the record do not exceed. */
uint64_t latency_percentile_us(const struct latency *latency, unsigned per_mille);
