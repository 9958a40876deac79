/* refusals.h: counts the connections that were turned away, and logs a few of each kind. */
#pragma once

#include "base/runtime.h"
#include "cluster/link/greeting.h"

#define REFUSALS_LOG_INTERVAL_MS (10 * SECOND_MS)

struct refusal_kind {
    uint64_t quiet_until_ms;
    uint64_t unlogged_count;
};

/* Kinds are apart, so that a flood of strangers cannot hide a member's wrong secret. */
struct refusals {
    uint64_t total;
    struct refusal_kind accepted[VERDICT_END];
    struct refusal_kind dialled[VERDICT_END];
};

/* Passes over the verdicts that healthy nodes give one another. */
void refusals_note(struct refusals *refusals, struct runtime *runtime, enum verdict verdict,
                   bool is_dialled, const char *address, const char *cause);
