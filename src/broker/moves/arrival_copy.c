/* Copying in rounds, each of which fetches what the source had as it began. */
#include "broker/moves/arrival.h"

#include <inttypes.h>

#define CALL_TIMEOUT_MS (10 * SECOND_MS)
#define HOLD_INTERVAL_MS (MOVE_QUIET_MS / 8)

/* Smaller answers hold up the link's other traffic for less. */
#define THROTTLED_ANSWER_BYTES MIB

/* A round with no more than this to copy is the last before the seal. */
#define SMALL_ROUND_BYTES MOVE_MAX_ANSWER_BYTES

/* An answer with fewer ids than this is the last of its round. */
#define SMALL_IDS_BYTES (256 * KIB)

/* The most that is copied while the partition serves nobody. */
#define MAX_FROZEN_BYTES (128 * MIB)

enum {
    THROTTLED_ANSWERS_A_SECOND = 10,
    /* The first round that gains nothing lifts the throttle. After this many, none will gain. */
    MAX_IDLE_ROUNDS = 5,
};

typedef void answer_handler(struct call *call, struct slice answer, const struct error *failure);

/* Frees `body`. */
static void ask(struct arrival *arrival, enum move_question kind, struct buffer body,
                answer_handler *done)
{
    struct broker *broker = arrival->mover->broker;
    struct buffer question = {0};
    move_begin_question(&question, kind, arrival->move);
    buffer_append(&question, buffer_slice(&body));
    arrival->asked_steady_us = runtime_steady_us(broker->runtime);
    arrival->call.done = done;
    call_start(broker, &arrival->call, arrival->report.source, CALL_MOVE, buffer_slice(&question),
               CALL_TIMEOUT_MS);
    buffer_free(&question);
    buffer_free(&body);
}

void arrival_on_hold_timer(struct timer *timer)
{
    struct arrival *arrival = CONTAINER_OF(timer, struct arrival, hold_timer);
    struct broker *broker = arrival->mover->broker;
    if (broker->phase != BROKER_SERVING)
        return;
    struct buffer notice = {0};
    move_begin_question(&notice, MOVE_HOLD, arrival->move);
    call_notify(broker, arrival->report.source, CALL_MOVE, buffer_slice(&notice));
    buffer_free(&notice);
    timer_start(broker->runtime, timer, HOLD_INTERVAL_MS);
}

/* A partition that has changed its owner serves nobody until it is here, however large it is. */
static bool is_switched(const struct arrival *arrival)
{
    struct move_site site;
    return mover_locate(arrival->mover, arrival->move, &site) && site.placement->target == 0;
}

/* Listings */

static uint64_t floor_bytes(const struct arrival *arrival)
{
    return arrival->mover->broker->options.store.min_free_bytes;
}

static bool check_disk_has_room(const struct arrival *arrival, struct error *error)
{
    uint64_t missing_bytes = arrival->staging.missing_bytes;
    return store_statistics(arrival->mover->broker->store).disk_free_bytes >=
               floor_bytes(arrival) + missing_bytes ||
           error_set(error, ERROR_DISK_FULL,
                     "%" PRIu64 " more bytes would take this node's free disk space below the "
                     "floor; free some space, or abort the move",
                     missing_bytes);
}

static void begin_round(struct arrival *arrival)
{
    struct attempt *attempt = &arrival->attempt;
    uint64_t bytes = arrival->staging.missing_bytes;
    if (attempt->rounds++ > 0 && bytes > SMALL_ROUND_BYTES &&
        bytes > attempt->round_bytes / 4 * 3 && attempt->idle_rounds++ == 0 &&
        arrival->mover->broker->options.move_bytes_per_second > 0)
        mover_log(arrival->mover, arrival->move.partition, LOG_WARN,
                  "it grows as fast as its move may copy it, so the rest is not throttled");
    attempt->round_bytes = bytes;
    attempt->wants_ids = true;

    /* What arrives during a throttled round is no measure of what a quick one will leave. */
    bool is_stuck = attempt->idle_rounds >= MAX_IDLE_ROUNDS;
    attempt->should_seal =
        attempt->rounds > 1 && bytes <= (is_stuck ? MAX_FROZEN_BYTES : SMALL_ROUND_BYTES);
    if (is_stuck && !attempt->should_seal) {
        struct error failure;
        error_set(&failure, ERROR_BUSY,
                  "the partition grows faster than it can be copied; slow its producers, or abort "
                  "the move");
        arrival_block(arrival, "source_too_hot", &failure);
    } else if (attempt->rounds == 1 || !attempt->should_seal) {
        arrival->report.phase = MOVE_COPYING;
        arrival->report.blocked[0] = '\0';
    }
}

static bool begin_last_round(struct arrival *arrival, const struct listing *listing,
                             struct error *error)
{
    struct attempt *attempt = &arrival->attempt;
    if (!attempt->should_seal)
        arrival->frozen_steady_ms = mover_now_ms(arrival->mover);
    arrival->report.phase = MOVE_FROZEN;
    arrival->report.blocked[0] = '\0';
    attempt->is_sealed = true;
    attempt->seal = *listing;
    attempt->seal.segments = attempt->seal.state_start = SLICE("");
    buffer_append(&attempt->state, listing->state_start);
    timer_start(arrival->mover->broker->runtime, &arrival->hold_timer, HOLD_INTERVAL_MS);
    return arrival->staging.missing_bytes <= 2 * MAX_FROZEN_BYTES || is_switched(arrival) ||
           error_set(error, ERROR_BUSY, "too much is left to copy while the partition is sealed");
}

static bool take_listing(struct arrival *arrival, struct slice answer, struct error *error)
{
    struct listing listing;
    if (!listing_read(answer, &listing))
        return move_explain_bad_answer(error);
    if (arrival->attempt.has_made_partition && listing.run != arrival->staging.run)
        return error_set(error, ERROR_OWNER_DOWN, "the source has restarted");
    if (!staging_follow(&arrival->staging, &listing, error) ||
        (listing.is_sealed && !begin_last_round(arrival, &listing, error)) ||
        !check_disk_has_room(arrival, error))
        return false;
    if (!listing.is_sealed)
        begin_round(arrival);
    return true;
}

static void on_listing(struct call *call, struct slice answer, const struct error *failure)
{
    struct arrival *arrival = CONTAINER_OF(call, struct arrival, call);
    struct error error;
    if (failure != NULL || !take_listing(arrival, answer, &error))
        arrival_fail(arrival, failure != NULL ? failure : &error);
    arrival_advance(arrival);
}

static void ask_for_listing(struct arrival *arrival)
{
    /* A seal is of no use to a target that could not go on to journal the state and switch. */
    struct mover *mover = arrival->mover;
    struct error error;
    if (arrival->attempt.should_seal && !mover_has_leader(mover)) {
        error_set(&error, ERROR_BUSY, "this node hears from no leader");
        arrival_fail(arrival, &error);
        return;
    }
    if (arrival->attempt.should_seal)
        arrival->frozen_steady_ms = mover_now_ms(mover);
    struct buffer body = {0};
    wire_put_varint(&body, arrival->attempt.next_id_page);
    ask(arrival, arrival->attempt.should_seal ? MOVE_SEAL : MOVE_LIST, body, on_listing);
}

/* Files */

/* 0 for no limit. */
static uint64_t bytes_per_second(const struct arrival *arrival)
{
    const struct attempt *attempt = &arrival->attempt;
    bool is_hurried = attempt->is_sealed || attempt->should_seal || attempt->idle_rounds > 0;
    return is_hurried ? 0 : arrival->mover->broker->options.move_bytes_per_second;
}

static void charge_throttle(struct arrival *arrival, uint64_t bytes)
{
    uint64_t *next_us = &arrival->mover->next_read_steady_us;
    if (bytes_per_second(arrival) > 0)
        *next_us = MAX(*next_us, arrival->asked_steady_us) +
                   bytes * G_USEC_PER_SEC / bytes_per_second(arrival);
}

static void fail_with_files(struct arrival *arrival, const struct error *failure)
{
    arrival_fail(arrival, failure);
    staging_discard(&arrival->staging);
}

void arrival_on_stored(struct staging *staging, const struct error *failure)
{
    struct arrival *arrival = CONTAINER_OF(staging, struct arrival, staging);
    if (failure != NULL)
        fail_with_files(arrival, failure);
    arrival_advance(arrival);
}

static void on_spans(struct call *call, struct slice answer, const struct error *failure)
{
    struct arrival *arrival = CONTAINER_OF(call, struct arrival, call);
    struct error error;
    if (failure != NULL)
        arrival_fail(arrival, failure);
    else if (!staging_store(&arrival->staging, answer, floor_bytes(arrival), &error))
        fail_with_files(arrival, &error);
    arrival->report.copied_bytes += answer.size;
    charge_throttle(arrival, answer.size);
    arrival_advance(arrival);
}

static void ask_for_spans(struct arrival *arrival)
{
    uint64_t rate = bytes_per_second(arrival);
    uint64_t now_ms = mover_now_ms(arrival->mover);
    uint64_t next_ms = arrival->mover->next_read_steady_us / 1000;
    if (rate > 0 && next_ms > now_ms) {
        arrival_advance_in(arrival, next_ms - now_ms);
        return;
    }
    uint64_t budget_bytes = rate > 0
                                ? MIN(rate / THROTTLED_ANSWERS_A_SECOND, THROTTLED_ANSWER_BYTES)
                                : MOVE_MAX_ANSWER_BYTES;
    struct buffer body = {0};
    staging_ask(&arrival->staging, budget_bytes, &body);
    ask(arrival, MOVE_READ, body, on_spans);
}

/* The state */

static void on_ids(struct call *call, struct slice answer, const struct error *failure)
{
    struct arrival *arrival = CONTAINER_OF(call, struct arrival, call);
    struct wire_reader reader = {.rest = answer};
    uint64_t checksum = wire_get_u64(&reader);
    struct error error;
    if (failure == NULL && checksum != move_checksum(reader.rest)) {
        move_explain_bad_answer(&error);
        failure = &error;
    }
    buffer_append(&arrival->attempt.state, reader.rest);
    arrival->attempt.wants_ids = reader.rest.size >= SMALL_IDS_BYTES;
    if (failure != NULL)
        arrival_fail(arrival, failure);
    arrival_advance(arrival);
}

static void ask_for_ids(struct arrival *arrival)
{
    struct buffer body = {0};
    wire_put_varint(&body, arrival->staging.run);
    wire_put_varint(&body, arrival->attempt.next_id_page);
    ask(arrival, MOVE_READ_IDS, body, on_ids);
}

static void on_state(struct call *call, struct slice answer, const struct error *failure)
{
    struct arrival *arrival = CONTAINER_OF(call, struct arrival, call);
    buffer_append(&arrival->attempt.state, answer);
    if (failure != NULL)
        arrival_fail(arrival, failure);
    arrival_advance(arrival);
}

bool arrival_fetch(struct arrival *arrival)
{
    const struct attempt *attempt = &arrival->attempt;
    if (attempt->rounds + attempt->is_sealed > 0 && !staging_is_complete(&arrival->staging)) {
        ask_for_spans(arrival);
    } else if (!attempt->is_sealed && attempt->state.size == 0) {
        if (attempt->wants_ids)
            ask_for_ids(arrival);
        else
            ask_for_listing(arrival);
    } else if (attempt->state.size < attempt->seal.state_size) {
        struct buffer body = {0};
        wire_put_varint(&body, attempt->state.size);
        ask(arrival, MOVE_READ_STATE, body, on_state);
    } else {
        return false;
    }
    return true;
}
