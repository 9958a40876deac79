/* Each allowance is one number: the time by which all that was spent of it will be regained. */
#include "auth/throttle.h"

#include <inttypes.h>

#define SWEEP_INTERVAL_MS SECOND_MS

struct debt {
    uint64_t guesser; /* first, as it is the key */
    uint64_t clear_at_ms;
};

void throttle_init(struct throttle *throttle)
{
    *throttle = (struct throttle){
        .debts = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
    };
}

void throttle_clear(struct throttle *throttle)
{
    g_hash_table_unref(throttle->debts);
}

static gboolean is_paid(void *debt, G_GNUC_UNUSED void *value, void *now_ms)
{
    return ((const struct debt *)debt)->clear_at_ms <= *(const uint64_t *)now_ms;
}

static void sweep(struct throttle *throttle, uint64_t now_ms)
{
    if (now_ms < throttle->next_sweep_ms)
        return;
    throttle->next_sweep_ms = now_ms + SWEEP_INTERVAL_MS;
    g_hash_table_foreach_remove(throttle->debts, is_paid, &now_ms);
}

/* 0 if a try is left now. */
static uint64_t wait_for_try_ms(uint64_t clear_at_ms, uint64_t tries, uint64_t interval_ms,
                                uint64_t now_ms)
{
    uint64_t limit_ms = now_ms + (tries - 1) * interval_ms;
    return clear_at_ms > limit_ms ? clear_at_ms - limit_ms : 0;
}

static uint64_t wait_ms_of(const struct throttle *throttle, const struct debt *debt,
                           uint64_t now_ms)
{
    if (debt == NULL)
        return g_hash_table_size(throttle->debts) < THROTTLE_MAX_GUESSERS ? 0 : SWEEP_INTERVAL_MS;
    if (debt->clear_at_ms <= now_ms)
        return 0;
    uint64_t own_ms =
        wait_for_try_ms(debt->clear_at_ms, THROTTLE_FREE_TRIES, THROTTLE_TRY_INTERVAL_MS, now_ms);
    uint64_t shared_ms = wait_for_try_ms(throttle->shared_clear_at_ms, THROTTLE_SHARED_TRIES,
                                         THROTTLE_SHARED_INTERVAL_MS, now_ms);
    return MAX(own_ms, shared_ms);
}

bool throttle_take(struct throttle *throttle, uint64_t guesser, uint64_t now_ms,
                   struct throttle_ticket *ticket, struct error *error)
{
    sweep(throttle, now_ms);
    struct debt *debt = g_hash_table_lookup(throttle->debts, &guesser);
    uint64_t wait_ms = wait_ms_of(throttle, debt, now_ms);
    if (wait_ms > 0)
        return error_set(error, ERROR_TOO_MANY_REQUESTS,
                         "too many wrong passwords: check the user name and the password, and try "
                         "again in %" PRIu64 " s",
                         (wait_ms + SECOND_MS - 1) / SECOND_MS);
    if (debt == NULL) {
        debt = g_new(struct debt, 1);
        *debt = (struct debt){.guesser = guesser};
        g_hash_table_add(throttle->debts, debt);
    }
    *ticket = (struct throttle_ticket){guesser, .is_shared = debt->clear_at_ms > now_ms};
    debt->clear_at_ms = MAX(debt->clear_at_ms, now_ms) + THROTTLE_TRY_INTERVAL_MS;
    if (ticket->is_shared)
        throttle->shared_clear_at_ms =
            MAX(throttle->shared_clear_at_ms, now_ms) + THROTTLE_SHARED_INTERVAL_MS;
    return true;
}

void throttle_refund(struct throttle *throttle, struct throttle_ticket ticket, uint64_t now_ms)
{
    if (ticket.is_shared)
        throttle->shared_clear_at_ms -= THROTTLE_SHARED_INTERVAL_MS;
    struct debt *debt = g_hash_table_lookup(throttle->debts, &ticket.guesser);
    if (debt == NULL)
        return;
    if (debt->clear_at_ms <= now_ms + THROTTLE_TRY_INTERVAL_MS)
        g_hash_table_remove(throttle->debts, debt);
    else
        debt->clear_at_ms -= THROTTLE_TRY_INTERVAL_MS;
}
