#include "remote/target.h"

#include "remote/lane.h"

#include <glib.h>

#define MIN_BACKOFF_MS UINT64_C(250)

static bool has_room(const struct target *target)
{
    if (target->destination == NULL)
        return false;
    if (target->failure != CONDITION_RUNNING &&
        (target->is_probing || timer_is_running(&target->backoff)))
        return false;
    return target->begun_turns < target->destination->remote.limits.values[REMOTE_MAX_IN_FLIGHT];
}

static void dispatch(struct timer *timer)
{
    struct target *target = CONTAINER_OF(timer, struct target, dispatch);
    while (has_room(target) && !list_is_empty(&target->waiting_turns)) {
        struct turn *turn = CONTAINER_OF(list_pop(&target->waiting_turns), struct turn, in_target);
        turn->has_begun = true;
        turn->generation = target->generation;
        turn->is_probe = target->failure != CONDITION_RUNNING;
        target->is_probing |= turn->is_probe;
        target->begun_turns++;
        turn->begin(turn);
    }
}

/* After the pumps of this turn, so that a batch has all that they give. */
static void dispatch_soon(struct target *target)
{
    timer_start_this_turn(target->runtime, &target->dispatch, TURN_ANSWER);
}

static void on_backoff_over(struct timer *timer)
{
    dispatch_soon(CONTAINER_OF(timer, struct target, backoff));
}

struct target *target_create(struct runtime *runtime, const char *name)
{
    struct target *target = g_new(struct target, 1);
    *target = (struct target){
        .runtime = runtime,
        .name = g_strdup(name),
        .obstacle = CONDITION_REMOTE_MISSING,
        .failure = CONDITION_RUNNING,
        .last_error = CONDITION_RUNNING,
        .backoff.fire = on_backoff_over,
        .dispatch.fire = dispatch,
    };
    list_init(&target->waiting_turns);
    return target;
}

void target_destroy(struct target *target)
{
    ASSERT(target->begun_turns == 0 && list_is_empty(&target->waiting_turns));
    timer_stop(target->runtime, &target->backoff);
    timer_stop(target->runtime, &target->dispatch);
    destination_unref(target->destination);
    g_free(target->name);
    g_free(target);
}

void target_retry_now(struct target *target)
{
    target->generation++;
    target->failure = CONDITION_RUNNING;
    target->backoff_ms = 0;
    timer_stop(target->runtime, &target->backoff);
    dispatch_soon(target);
}

void target_follow(struct target *target, const struct catalog_remote *remote,
                   const struct keyring *keyring, bool is_secured)
{
    if (remote != NULL && remote->id == target->id && remote->revision == target->revision)
        return;
    destination_unref(g_steal_pointer(&target->destination));
    target->id = remote != NULL ? remote->id : 0;
    target->revision = remote != NULL ? remote->revision : 0;
    target->max_messages = LANE_MAX_BATCH_RECORDS;
    target->refuses_zstd = false;
    if (remote == NULL)
        target->obstacle = CONDITION_REMOTE_MISSING;
    else if (!is_secured)
        target->obstacle = CONDITION_NODE_INSECURE;
    else if ((target->destination = destination_open(keyring, remote)) == NULL)
        target->obstacle = CONDITION_CREDENTIAL_UNREADABLE;
    else
        target->obstacle = CONDITION_RUNNING;
    target_retry_now(target);
}

/* Turns */

void target_await_turn(struct target *target, struct turn *turn)
{
    list_append(&target->waiting_turns, &turn->in_target);
    dispatch_soon(target);
}

void target_drop_turn(struct target *target, struct turn *turn)
{
    link_remove(&turn->in_target);
    if (!turn->has_begun)
        return;
    turn->has_begun = false;
    target->is_probing &= !turn->is_probe;
    target->begun_turns--;
    dispatch_soon(target);
}

uint64_t target_next_backoff_ms(uint64_t last_ms)
{
    return CLAMP(2 * last_ms, MIN_BACKOFF_MS, TARGET_MAX_BACKOFF_MS);
}

static bool would_meet_every_link(enum condition outcome)
{
    return outcome == CONDITION_DESTINATION_REFUSED || outcome == CONDITION_AUTH_FAILED ||
           outcome == CONDITION_REDIRECT_REFUSED || outcome == CONDITION_TLS_FAILED ||
           outcome == CONDITION_UNAVAILABLE || outcome == CONDITION_THROTTLED;
}

void target_note_outcome(struct target *target, enum condition outcome)
{
    target->refusals_total += outcome == CONDITION_DESTINATION_REFUSED;
    if (outcome == CONDITION_RUNNING) {
        target->last_ok_at_ms = runtime_wall_ms(target->runtime);
    } else {
        target->last_error = outcome;
        target->failures_total++;
    }
}

/* Wrong passwords in quick succession would get the user throttled there. */
static void back_off(struct target *target, enum condition failure, uint64_t retry_after_ms)
{
    target->generation++;
    target->failure = failure;
    target->backoff_ms = failure == CONDITION_AUTH_FAILED
                             ? TARGET_MAX_BACKOFF_MS
                             : target_next_backoff_ms(target->backoff_ms);
    timer_stop(target->runtime, &target->backoff);
    timer_start(target->runtime, &target->backoff,
                MAX(target->backoff_ms, failure == CONDITION_THROTTLED ? retry_after_ms : 0));
}

void target_end_turn(struct target *target, struct turn *turn, enum condition outcome,
                     uint64_t retry_after_ms)
{
    target_drop_turn(target, turn);
    target_note_outcome(target, outcome);
    if (turn->generation != target->generation)
        return;
    if (would_meet_every_link(outcome)) {
        back_off(target, outcome, retry_after_ms);
    } else {
        target->failure = CONDITION_RUNNING;
        target->backoff_ms = 0;
    }
}
