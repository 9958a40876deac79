#include "cli/latency.h"

#include <glib.h>

enum {
    STEPS = 1 << LATENCY_PRECISION_BITS, /* buckets from each power of two to the next */
};

static unsigned bucket_of(uint64_t duration_us)
{
    uint32_t value = (uint32_t)MIN(duration_us, UINT32_MAX);
    unsigned shift = g_bit_storage(value | STEPS) - LATENCY_PRECISION_BITS - 1;
    return shift * STEPS + (value >> shift);
}

static uint64_t upper_bound_us(unsigned bucket)
{
    unsigned shift = MAX(bucket / STEPS, 1) - 1;
    return ((uint64_t)(bucket - shift * STEPS + 1) << shift) - 1;
}

void latency_record(struct latency *latency, uint64_t duration_us)
{
    latency->buckets[bucket_of(duration_us)]++;
    latency->count++;
    latency->max_us = MAX(latency->max_us, duration_us);
}

uint64_t latency_percentile_us(const struct latency *latency, unsigned per_mille)
{
    uint64_t rank = (latency->count * per_mille + 999) / 1000;
    uint64_t seen = 0;
    for (unsigned bucket = 0; bucket < LATENCY_BUCKETS - 1; bucket++) {
        seen += latency->buckets[bucket];
        if (seen >= rank)
            return MIN(upper_bound_us(bucket), latency->max_us);
    }
    return latency->max_us;
}
