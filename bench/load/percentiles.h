/* percentiles.h: what a run reports of its timings. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct percentiles {
    uint32_t p50_us;
    uint32_t p99_us;
    uint32_t max_us;
};

/* By nearest rank. Sorts the array, which is of uint32_t. All are 0 if it is empty. */
struct percentiles percentiles_of(GArray *samples_us);
