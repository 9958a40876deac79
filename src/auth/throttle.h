/* throttle.h: how often passwords may be tried. A try is paid for before it is checked, so that
 * many at once gain nothing, and is refunded unless it proves wrong. Pure: time is an argument. */
#pragma once

#include "base/error.h"
#include "base/units.h"

#include <glib.h>
#include <stdint.h>

#define THROTTLE_TRY_INTERVAL_MS (12 * SECOND_MS)
#define THROTTLE_SHARED_INTERVAL_MS (SECOND_MS / 4)

enum {
    THROTTLE_FREE_TRIES = 5,    /* for each guesser, who regains one in each interval */
    THROTTLE_SHARED_TRIES = 32, /* for all guessers that have recent failures, likewise */
    THROTTLE_MAX_GUESSERS = 16384,
};

struct throttle {
    GHashTable *debts; /* by guesser */
    uint64_t shared_clear_at_ms;
    uint64_t next_sweep_ms;
};

struct throttle_ticket {
    uint64_t guesser;
    bool is_shared; /* it drew on the shared tries */
};

void throttle_init(struct throttle *throttle);
void throttle_clear(struct throttle *throttle);

/* `guesser` stands for an address and a user's name. Fails with ERROR_TOO_MANY_REQUESTS. */
bool throttle_take(struct throttle *throttle, uint64_t guesser, uint64_t now_ms,
                   struct throttle_ticket *ticket, struct error *error);

void throttle_refund(struct throttle *throttle, struct throttle_ticket ticket, uint64_t now_ms);
