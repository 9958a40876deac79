#include "broker/retention.h"

#include "broker/node.h"
#include "broker/polls.h"
#include "broker/reclaim.h"

#include <inttypes.h>

#define REVIEW_DELAY_MS SECOND_MS
#define MIN_AGE_REVIEW_MS UINT64_C(100)
#define MAX_AGE_REVIEW_MS (10 * SECOND_MS) /* the wall clock may step while the timer sleeps */

enum {
    /* Finding the first young message takes a read, so a message may outlive its retention by this
     * fraction of it, within the bounds above. */
    AGE_SLACK_DIVISOR = 100,
    /* A partition's share of a size cap is cut into this many segments, so each drop is small. */
    SEGMENTS_PER_CAP = 16,
    DROPS_PER_TURN = 256,
};

static bool keeps_until_acked(const struct local_topic *topic)
{
    return local_topic_setting(topic, TOPIC_RETENTION_POLICY) == RETENTION_ACKED;
}

static void review_in(struct local_topic *topic, uint64_t delay_ms)
{
    timer_start(topic->broker->runtime, &topic->retention_timer, delay_ms);
}

static void drop_below(struct partition *partition, uint64_t offset)
{
    partition->topic->totals.dropped += partition_trim(partition, offset);
    polls_wake(partition->topic); /* it may have ended leases that filled the in-flight cap */
}

/* By age */

static uint64_t oldest_time_ms(const struct partition *partition)
{
    if (message_log_is_empty(&partition->log))
        return NEVER;
    return MAX(partition->oldest_time_ms, message_log_oldest_block(&partition->log).time_ms);
}

/* False if the topic must wait for a read. */
static bool expire_partition(struct partition *partition, uint64_t keep_since_ms)
{
    if (oldest_time_ms(partition) >= keep_since_ms)
        return true;
    struct log_reader reader = {.log = &partition->log,
                                .waiter = &partition->topic->retention_read,
                                .end_offset = partition->log.end_offset,
                                .since_ms = keep_since_ms};
    struct message young;
    struct error ignored; /* the store logs it, and the next review tries again */
    enum read_status status = log_reader_next(&reader, &young, &ignored);
    if (status == READ_DONE)
        partition->oldest_time_ms = young.time_ms;
    drop_below(partition, status == READ_DONE ? young.offset : reader.offset);
    return status != READ_PENDING;
}

/* A review that had to wait for a read goes on with the same partition. */
static void expire_by_age(struct local_topic *topic, uint64_t retention_ms)
{
    uint64_t now_ms = runtime_wall_ms(topic->broker->runtime);
    uint64_t keep_since_ms = now_ms > retention_ms ? now_ms - retention_ms : 0;
    for (; topic->expiring_partition < topic->partitions->len; topic->expiring_partition++) {
        if (!expire_partition(local_topic_partition(topic, topic->expiring_partition),
                              keep_since_ms))
            return;
    }

    uint64_t oldest_ms = NEVER;
    for (uint32_t i = 0; i < topic->partitions->len; i++)
        oldest_ms = MIN(oldest_ms, oldest_time_ms(local_topic_partition(topic, i)));
    if (oldest_ms == NEVER)
        return;
    uint64_t left_ms = oldest_ms >= keep_since_ms ? oldest_ms - keep_since_ms + 1 : 0;
    review_in(topic, CLAMP(MAX(left_ms, retention_ms / AGE_SLACK_DIVISOR), MIN_AGE_REVIEW_MS,
                           MAX_AGE_REVIEW_MS));
}

/* By size */

uint64_t retention_segment_bytes(const struct local_topic *topic)
{
    uint64_t usual_bytes = topic->broker->options.store.segment_bytes;
    uint64_t cap_bytes = local_topic_setting(topic, TOPIC_RETENTION_BYTES);
    if (cap_bytes == 0)
        return usual_bytes;
    return MIN(usual_bytes, cap_bytes / topic->partitions->len / SEGMENTS_PER_CAP);
}

/* Among equally old ones, such as those of one batch, the partition that holds the most. */
static struct partition *partition_with_oldest_block(const struct local_topic *topic)
{
    struct partition *oldest = NULL;
    for (uint32_t i = 0; i < topic->partitions->len; i++) {
        struct partition *partition = local_topic_partition(topic, i);
        if (oldest == NULL || oldest_time_ms(partition) < oldest_time_ms(oldest) ||
            (oldest_time_ms(partition) == oldest_time_ms(oldest) &&
             message_log_held_bytes(&partition->log) > message_log_held_bytes(&oldest->log)))
            oldest = partition;
    }
    return oldest;
}

static void drop_down_to_cap(struct local_topic *topic)
{
    uint64_t cap_bytes = local_topic_setting(topic, TOPIC_RETENTION_BYTES);
    for (int drops = 0; cap_bytes > 0 && local_topic_held_bytes(topic) > cap_bytes; drops++) {
        if (drops == DROPS_PER_TURN) {
            review_in(topic, 1);
            return;
        }
        struct partition *partition = partition_with_oldest_block(topic);
        drop_below(partition, message_log_oldest_block(&partition->log).end_offset);
    }
}

bool retention_check_room(struct local_topic *topic, uint64_t record_bytes, struct error *error)
{
    uint64_t cap_bytes = local_topic_setting(topic, TOPIC_RETENTION_BYTES);
    if (cap_bytes == 0 || !keeps_until_acked(topic) ||
        local_topic_held_bytes(topic) + record_bytes <= cap_bytes)
        return true;
    if (!reclaim_topic(topic))
        review_in(topic, REVIEW_DELAY_MS);
    return local_topic_held_bytes(topic) + record_bytes <= cap_bytes ||
           error_set(error, ERROR_TOPIC_FULL,
                     "this would take the topic past its retention_bytes of %" PRIu64 ", so "
                     "nothing was stored; ack some messages, send fewer, or raise the cap",
                     cap_bytes);
}

/* Reviews */

/* One line a review, however many drops there were. */
static void log_drops(struct local_topic *topic)
{
    if (topic->totals.dropped > topic->logged_drops)
        log_write(topic->broker->runtime->logger, LOG_WARN,
                  "topic %s: dropped %" PRIu64 " unacked message(s) for retention or a purge",
                  local_topic_name(topic), topic->totals.dropped - topic->logged_drops);
    topic->logged_drops = topic->totals.dropped;
}

static void continue_review(struct local_topic *topic)
{
    if (topic->broker->phase != BROKER_SERVING)
        return;
    uint64_t retention_ms = local_topic_setting(topic, TOPIC_RETENTION_MS);
    if (!store_has_room(topic->broker->store, NEED_REMOVAL)) {
        review_in(topic, MIN_AGE_REVIEW_MS);
    } else if (keeps_until_acked(topic)) {
        if (!reclaim_topic(topic))
            review_in(topic, REVIEW_DELAY_MS);
    } else {
        drop_down_to_cap(topic);
        if (retention_ms > 0)
            expire_by_age(topic, retention_ms);
    }
    log_drops(topic);
}

void retention_on_timer(struct timer *timer)
{
    struct local_topic *topic = CONTAINER_OF(timer, struct local_topic, retention_timer);
    if (waiter_is_waiting(&topic->retention_read)) {
        review_in(topic, MIN_AGE_REVIEW_MS); /* starting over could starve the last partitions */
        return;
    }
    topic->expiring_partition = 0;
    continue_review(topic);
}

void retention_on_read(struct waiter *waiter)
{
    continue_review(CONTAINER_OF(waiter, struct local_topic, retention_read));
}

void retention_review(struct local_topic *topic)
{
    timer_start_this_turn(topic->broker->runtime, &topic->retention_timer, TURN_DECIDE);
}

static void review_soon(struct local_topic *topic)
{
    if (!timer_is_running(&topic->retention_timer))
        review_in(topic, REVIEW_DELAY_MS);
}

void retention_note_produce(struct local_topic *topic)
{
    if (keeps_until_acked(topic))
        return;
    drop_down_to_cap(topic);
    review_soon(topic);
}

void retention_note_settle(struct local_topic *topic)
{
    if (keeps_until_acked(topic))
        review_soon(topic);
}
