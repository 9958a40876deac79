/* target.h: one remote as this node finds it, and whose turn it is to send there. While it fails,
 * all of its links together send one probe for each backoff. */
#pragma once

#include "base/list.h"
#include "base/runtime.h"
#include "remote/condition.h"
#include "remote/destination.h"

#define TARGET_MAX_BACKOFF_MS (30 * SECOND_MS)

/* Set `begin` and zero the rest. */
struct turn {
    void (*begin)(struct turn *turn); /* its owner then ends or drops it, now or later */
    struct link in_target;
    bool has_begun;
    bool is_probe;
    uint64_t generation;
};

struct target {
    struct runtime *runtime;
    char *name;
    uint64_t id; /* these two are 0 while the catalog has no such remote */
    uint64_t revision;
    struct destination *destination; /* NULL while there is an obstacle */
    enum condition obstacle;         /* on this node */

    enum condition failure; /* of the last request, if every link would meet it */
    uint64_t backoff_ms;
    struct timer backoff;
    uint64_t generation; /* a failure of a turn from an earlier one is old news */
    bool is_probing;

    struct list waiting_turns;
    uint32_t begun_turns;
    struct timer dispatch;

    /* Learned from its answers. */
    uint32_t max_messages;
    bool refuses_zstd;

    uint64_t last_ok_at_ms;
    enum condition last_error;
    uint64_t failures_total;
    uint64_t refusals_total; /* by the address guard */
};

struct target *target_create(struct runtime *runtime, const char *name);

/* It has no turns. */
void target_destroy(struct target *target);

/* `remote` is NULL if the catalog has none of that name. */
void target_follow(struct target *target, const struct catalog_remote *remote,
                   const struct keyring *keyring, bool is_secured);

/* Ends the backoff. */
void target_retry_now(struct target *target);

static inline bool turn_is_wanted(const struct turn *turn)
{
    return turn->has_begun || link_is_listed(&turn->in_target);
}

void target_await_turn(struct target *target, struct turn *turn);

/* With nothing learned. Accepts one that is not wanted. */
void target_drop_turn(struct target *target, struct turn *turn);

void target_end_turn(struct target *target, struct turn *turn, enum condition outcome,
                     uint64_t retry_after_ms);

/* Only for the record, as of a check that an admin has asked for. */
void target_note_outcome(struct target *target, enum condition outcome);

/* The wait after one more failure; 0 stands for none so far. */
uint64_t target_next_backoff_ms(uint64_t last_ms);
