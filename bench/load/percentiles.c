#include "load/percentiles.h"

#include "base/compare.h"

static int compare_samples(const void *left, const void *right)
{
    return compare_numbers(*(const uint32_t *)left, *(const uint32_t *)right);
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
