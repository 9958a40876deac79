#include "remote/parts.h"

#include <inttypes.h>
#include <llhttp.h>

enum {
    BATCHES_AHEAD = 2, /* for each lane: one that is out, and the next */
};

static struct remotes *remotes_of(const struct feed *feed)
{
    return feed->child->remotes;
}

/* Memory */

static void recount(struct feed *feed)
{
    remotes_of(feed)->held_bytes -= feed->held_bytes;
    feed->held_bytes = 0;
    for (uint32_t i = 0; i < feed->courier_count; i++)
        feed->held_bytes += feed->couriers[i].lane.held_bytes;
    remotes_of(feed)->held_bytes += feed->held_bytes;
}

/* Each feed has an equal one, so that those of a stalled link cannot starve the others. */
static uint64_t share_bytes(const struct feed *feed)
{
    return remotes_of(feed)->max_held_bytes / remotes_of(feed)->feed_count;
}

static bool has_room(const struct feed *feed, const struct record_lane *lane, size_t size)
{
    const struct remotes *remotes = remotes_of(feed);
    size += sizeof(struct lane_record);
    if (remotes->held_bytes > 0 && remotes->held_bytes + size > remotes->max_held_bytes)
        return false;
    return feed->held_bytes == 0 || (feed->held_bytes + size <= share_bytes(feed) &&
                                     lane->held_bytes < BATCHES_AHEAD * LANE_MAX_BATCH_BYTES &&
                                     lane->count < BATCHES_AHEAD * LANE_MAX_BATCH_RECORDS);
}

/* For a share that has shrunk, as feeds were added. What it lets go of is read again. */
static void shed(struct feed *feed, uint64_t cursor)
{
    bool has_shed = false;
    for (uint32_t i = 0; i < feed->courier_count; i++) {
        struct courier *courier = &feed->couriers[i];
        uint64_t lowest = lane_shed(&courier->lane);
        courier->wanted_from = MIN(courier->wanted_from, lowest);
        has_shed |= lowest != UINT64_MAX;
    }
    if (!has_shed)
        return;
    recount(feed);
    feed->offered_below = cursor;
    remote_links_rewind(remotes_of(feed)->broker, feed->id);
}

/* From the broker */

bool feed_take(struct feed *feed, const struct message *message)
{
    struct courier *courier = &feed->couriers[lane_choose(message, feed->courier_count)];
    if (message->offset < courier->wanted_from)
        return true;
    struct buffer *text = &remotes_of(feed)->scratch;
    struct record_lane *lane = &courier->lane;
    text->size = 0;
    lane_encode(lane, message, text);
    feed->has_refused = !has_room(feed, lane, text->size);
    if (feed->has_refused)
        return false;
    lane_add(lane, message, buffer_slice(text));
    courier->wanted_from = message->offset + 1;
    recount(feed);
    return true;
}

static void ask_for_turn(struct courier *courier)
{
    struct remote_child *child = courier->feed->child;
    if (courier->lane.count > 0 && !turn_is_wanted(&courier->turn) &&
        !timer_is_running(&courier->backoff) && remote_child_may_send(child))
        target_await_turn(child->target, &courier->turn);
}

void feed_flush(struct feed *feed, uint64_t offset)
{
    feed->offered_below = offset;
    for (uint32_t i = 0; i < feed->courier_count; i++)
        ask_for_turn(&feed->couriers[i]);
}

/* Progress */

static void forget_failure(struct courier *courier)
{
    courier->condition = CONDITION_RUNNING;
    courier->backoff_ms = 0;
    timer_stop(remotes_of(courier->feed)->runtime, &courier->backoff);
}

static bool is_blocked(const struct courier *courier)
{
    return courier->condition == CONDITION_REJECTED_RECORD ||
           courier->condition == CONDITION_RECORD_TOO_LARGE;
}

/* Only a record that the target refuses: the offset alone may by now be another message's, since a
 * partition that is restored or has lost its disk gives offsets out again. */
static bool skips(const struct courier *courier, uint64_t offset)
{
    struct remote_child *child = courier->feed->child;
    uint32_t partition = courier->feed->id.partition;
    if (!is_blocked(courier) ||
        !remote_link_is_skipping(&child->stub.link.remote, partition, offset))
        return false;
    child->skipped_total++;
    log_write(child->remotes->runtime->logger, LOG_WARN,
              "remote child %s: skipped offset %" PRIu64 " of partition %" PRIu32, child->stub.name,
              offset, partition);
    return true;
}

/* What retention or a purge has taken is counted as lost, and so must not be sent after all. */
static void drop_unwanted(struct courier *courier, uint64_t cursor, uint64_t now_ms)
{
    struct record_lane *lane = &courier->lane;
    if (lane->out > 0 || lane->count == 0)
        return;
    uint64_t first_offset = lane_first(lane)->offset;
    if (skips(courier, first_offset))
        lane_drop_first(lane);
    while (lane->count > 0 && lane_first(lane)->offset < cursor)
        lane_drop_first(lane);
    lane_drop_expired(lane, now_ms);
    if (lane->count == 0 || (is_blocked(courier) && lane_first(lane)->offset != first_offset))
        forget_failure(courier);
}

/* NULL if it holds none. */
static const struct lane_record *oldest_record(const struct feed *feed)
{
    const struct lane_record *oldest = NULL;
    for (uint32_t i = 0; i < feed->courier_count; i++) {
        const struct lane_record *first = lane_first(&feed->couriers[i].lane);
        if (first != NULL && (oldest == NULL || first->offset < oldest->offset))
            oldest = first;
    }
    return oldest;
}

void feed_advance(struct feed *feed)
{
    struct broker *broker = remotes_of(feed)->broker;
    struct feed_position position;
    if (!remote_links_position(broker, feed->id, &position))
        return;
    uint64_t now_ms = runtime_wall_ms(remotes_of(feed)->runtime);
    for (uint32_t i = 0; i < feed->courier_count; i++) {
        drop_unwanted(&feed->couriers[i], position.cursor, now_ms);
        ask_for_turn(&feed->couriers[i]);
    }
    uint64_t held_before = feed->held_bytes;
    recount(feed);
    if (feed->held_bytes > share_bytes(feed))
        shed(feed, position.cursor);
    const struct lane_record *oldest = oldest_record(feed);
    remote_links_confirm(broker, feed->id,
                         MIN(oldest != NULL ? oldest->offset : UINT64_MAX, feed->offered_below));
    if (feed->has_refused && (feed->held_bytes < held_before || feed->held_bytes == 0)) {
        feed->has_refused = false;
        remote_links_wake(broker, feed->id);
    }
}

void feed_retry_now(struct feed *feed)
{
    for (uint32_t i = 0; i < feed->courier_count; i++) {
        feed->couriers[i].backoff_ms = 0;
        timer_stop(remotes_of(feed)->runtime, &feed->couriers[i].backoff);
    }
}

/* Sending */

/* Its turn may have been long in coming. */
static bool has_work(struct courier *courier, uint64_t now_ms)
{
    const struct feed *feed = courier->feed;
    struct feed_position position;
    if (!remote_child_may_send(feed->child) ||
        !remote_links_position(remotes_of(feed)->broker, feed->id, &position))
        return false;
    drop_unwanted(courier, position.cursor, now_ms);
    return courier->lane.count > 0;
}

static void send_batch(struct turn *turn)
{
    struct courier *courier = CONTAINER_OF(turn, struct courier, turn);
    struct feed *feed = courier->feed;
    struct target *target = feed->child->target;
    uint64_t now_ms = runtime_wall_ms(remotes_of(feed)->runtime);
    if (!has_work(courier, now_ms)) {
        target_drop_turn(target, turn);
        return;
    }
    const struct remote_limits *limits = &target->destination->remote.limits;
    courier->is_compressed = limits->compresses && !target->refuses_zstd;
    struct request request = {
        .topic = feed->child->stub.link.remote.topic,
        /* Two messages may have one id, and a link that catches up brings them close together. */
        .path = courier->lane.with_options ? "/produce/batch?keep_repeats=true" : "/produce/batch",
        .compresses = courier->is_compressed,
        .timeout_ms = limits->values[REMOTE_REQUEST_TIMEOUT_MS],
    };
    lane_begin_batch(&courier->lane, target->max_messages, now_ms, &request.body);
    exchange_start(remotes_of(feed)->sender, &courier->exchange, target->destination, request);
}

/* True if the target has objected to the batch's form, which the next will not have. */
static bool learn_limits(const struct courier *courier, const struct reply *reply)
{
    struct target *target = courier->feed->child->target;
    if (courier->is_compressed && (reply->status == HTTP_STATUS_UNSUPPORTED_MEDIA_TYPE ||
                                   reply_says(reply, SLICE("invalid json")))) {
        target->refuses_zstd = true;
        return true;
    }
    if (courier->lane.out > LANE_OLD_BATCH_RECORDS &&
        reply_says(reply, SLICE("too many messages"))) {
        target->max_messages = LANE_OLD_BATCH_RECORDS;
        return true;
    }
    return false;
}

/* The target paces what every link would meet, but a success of another ends that backoff. */
static void stall(struct courier *courier, enum condition condition)
{
    courier->condition = condition;
    courier->backoff_ms = target_next_backoff_ms(courier->backoff_ms);
    if (is_blocked(courier) || condition == CONDITION_FORBIDDEN ||
        condition == CONDITION_NO_BATCH_PRODUCE)
        courier->backoff_ms = TARGET_MAX_BACKOFF_MS;
    timer_start(remotes_of(courier->feed)->runtime, &courier->backoff, courier->backoff_ms);
}

static void note_stored(struct courier *courier)
{
    struct feed *feed = courier->feed;
    feed->child->sent_total += courier->lane.out;
    feed->last_success_at_ms = runtime_wall_ms(remotes_of(feed)->runtime);
    lane_note_stored(&courier->lane);
    forget_failure(courier);
}

static void note_failure(struct courier *courier, enum condition outcome, const struct reply *reply)
{
    struct record_lane *lane = &courier->lane;
    if (outcome == CONDITION_REJECTED_RECORD || outcome == CONDITION_RECORD_TOO_LARGE) {
        int culprit = reply_culprit(reply);
        bool is_batch_too_large =
            outcome == CONDITION_RECORD_TOO_LARGE && culprit == REPLY_NO_CULPRIT && lane->out > 1;
        if (lane_note_refused(lane, culprit))
            stall(courier, outcome);
        else if (is_batch_too_large)
            lane_note_slow(lane);
        return;
    }
    if (reply->has_timed_out || reply->status == HTTP_STATUS_REQUEST_TIMEOUT)
        lane_note_slow(lane);
    else
        lane_note_unsent(lane);
    if (outcome == CONDITION_TARGET_MISSING)
        remote_child_note_missing(courier->feed->child);
    else
        stall(courier, outcome);
}

static void on_reply(struct exchange *exchange, const struct reply *reply)
{
    struct courier *courier = CONTAINER_OF(exchange, struct courier, exchange);
    struct target *target = courier->feed->child->target;
    enum condition outcome = reply_condition(reply, HTTP_STATUS_ACCEPTED);
    if (outcome == CONDITION_EDGE)
        outcome = CONDITION_UNAVAILABLE;
    if (outcome != CONDITION_RUNNING && learn_limits(courier, reply)) {
        target_drop_turn(target, &courier->turn);
        lane_note_unsent(&courier->lane);
    } else {
        target_end_turn(target, &courier->turn, outcome, reply->retry_after_ms);
        if (outcome == CONDITION_RUNNING)
            note_stored(courier);
        else
            note_failure(courier, outcome, reply);
    }
    feed_advance(courier->feed);
}

static void on_backoff_over(struct timer *timer)
{
    feed_advance(CONTAINER_OF(timer, struct courier, backoff)->feed);
}

/* Its life */

struct feed *feed_create(struct remote_child *child, struct feed_id id)
{
    const struct catalog_link *link = &child->stub.link;
    uint32_t lanes = link->remote.lanes;
    struct feed *feed = g_malloc(sizeof *feed + lanes * sizeof *feed->couriers);
    *feed = (struct feed){.child = child, .id = id, .courier_count = lanes};
    for (uint32_t i = 0; i < lanes; i++) {
        feed->couriers[i] = (struct courier){
            .feed = feed,
            .turn.begin = send_batch,
            .exchange.done = on_reply,
            .condition = CONDITION_RUNNING,
            .backoff.fire = on_backoff_over,
        };
        lane_init(&feed->couriers[i].lane, link->remote.target_is_dray, link->delay_ms);
    }
    child->remotes->feed_count++;
    remote_links_rewind(child->remotes->broker, id);
    return feed;
}

void feed_destroy(struct feed *feed)
{
    for (uint32_t i = 0; i < feed->courier_count; i++) {
        struct courier *courier = &feed->couriers[i];
        exchange_cancel(&courier->exchange);
        target_drop_turn(feed->child->target, &courier->turn);
        forget_failure(courier);
        lane_clear(&courier->lane);
    }
    recount(feed);
    remotes_of(feed)->feed_count--;
    g_free(feed);
}

bool feed_report(const struct feed *feed, struct feed_report *report)
{
    const struct remote_child *child = feed->child;
    const struct broker *broker = child->remotes->broker;
    struct feed_position position;
    struct partition_extent extent;
    if (!remote_links_position(broker, feed->id, &position) ||
        !remote_links_extent(broker, feed->id.parent_id, feed->id.partition, &extent))
        return false;

    const struct lane_record *oldest = oldest_record(feed);
    uint64_t oldest_ms = oldest != NULL ? oldest->time_ms : position.cursor_time_ms;
    uint64_t now_ms = runtime_wall_ms(child->remotes->runtime);
    enum condition own = child->stub.link.remote.is_paused ? CONDITION_PAUSED : CONDITION_RUNNING;
    *report = (struct feed_report){
        .state = condition_worse(condition_worse(child->target->obstacle, child->target->failure),
                                 condition_worse(child->stall, own)),
        .next_offset = position.cursor,
        .lag_messages = extent.end_offset - position.cursor,
        .lag_ms = now_ms - MIN(oldest_ms, now_ms),
        .blocked_by = CONDITION_RUNNING,
        .blocked_offset = UINT64_MAX,
    };
    for (const struct courier *each = feed->couriers; each < feed->couriers + feed->courier_count;
         each++) {
        report->state = condition_worse(report->state, each->condition);
        if (is_blocked(each) && lane_first(&each->lane)->offset < report->blocked_offset) {
            report->blocked_by = each->condition;
            report->blocked_offset = lane_first(&each->lane)->offset;
        }
    }
    return true;
}
