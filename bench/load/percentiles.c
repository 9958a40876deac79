#include "load/percentiles.h"

static int compare_samples(const void *left, const void *right)
{
    uint32_t left_us = *(const uint32_t *)left;
    uint32_t right_us = *(const uint32_t *)right;
    return (left_us > right_us) - (left_us < right_us);
}

static uint32_t percentile(const GArray *sorted, uint64_t percent)
{
    uint64_t rank = (sorted->len * percent + 99) / 100;
    return rank > 0 ? g_array_index(sorted, uint32_t, rank - 1) : 0;
}

struct percentiles percentiles_of(GArray *samples_us)
{
    g_array_sort(samples_us, compare_samples);
    return (struct percentiles){percentile(samples_us, 50), percentile(samples_us, 99),
                                percentile(samples_us, 100)};
}
