/* retry.h: what follows a delivery that has failed. */
#pragma once

#include "base/units.h"

#include <stdbool.h>

#define BACKOFF_MAX_WAIT_MS (30 * DAY_MS)

enum {
    BACKOFF_MAX_STEPS = 32,
};

/* The waits after the first failure, the second, and so on. The last repeats. */
struct backoff {
    uint32_t count;
    uint32_t waits_ms[BACKOFF_MAX_STEPS];
};

/* Zeroed, it retries at once and for ever. */
struct retry_policy {
    struct backoff backoff;
    uint32_t max_deliveries; /* 0: no limit */
};

/* `deliveries` includes the one that failed. */

static inline bool retry_is_exhausted(const struct retry_policy *policy, uint32_t deliveries)
{
    return policy->max_deliveries > 0 && deliveries >= policy->max_deliveries;
}

static inline uint64_t retry_wait_ms(const struct retry_policy *policy, uint32_t deliveries)
{
    uint32_t step = deliveries < policy->backoff.count ? deliveries : policy->backoff.count;
    return step > 0 ? policy->backoff.waits_ms[step - 1] : 0;
}
