/* COMMAND_DESCRIBE. Counts are kept and not computed, so at any depth a report costs no more than
 * one read for each partition. */
#include "broker/node.h"

/* Finds when the oldest ready message was committed. False if the command must wait for a read. */
static bool probe_oldest_ready(struct partition *partition, struct waiter *waiter,
                               uint64_t *time_ms)
{
    *time_ms = NEVER;
    uint64_t offset = consumer_oldest_ready(&partition->consumer, partition->high_watermark);
    if (offset == NO_OFFSET)
        return true;

    if (offset != partition->probed_offset) {
        struct log_reader reader = {
            .log = &partition->log, .waiter = waiter, .end_offset = offset + 1, .offset = offset};
        struct message message;
        struct error ignored; /* the store logs it, and the rest of the report still stands */
        enum read_status status = log_reader_next(&reader, &message, &ignored);
        if (status != READ_DONE)
            return status != READ_PENDING;
        partition->probed_offset = offset;
        partition->probed_time_ms = message.time_ms;
    }
    *time_ms = partition->probed_time_ms;
    return true;
}

static bool measure_ready_age(struct command *command, struct local_topic *topic)
{
    struct command_progress *progress = &command->progress;
    struct consumer_counts *counts = &command->describe.counts;
    uint64_t now_ms = runtime_wall_ms(topic->broker->runtime);
    for (; progress->partitions_visited < topic->partitions->len; progress->partitions_visited++) {
        uint64_t time_ms;
        if (!probe_oldest_ready(local_topic_partition(topic, progress->partitions_visited),
                                &progress->waiter, &time_ms))
            return false;
        if (time_ms < now_ms)
            counts->oldest_ready_age_ms = MAX(counts->oldest_ready_age_ms, now_ms - time_ms);
    }
    return true;
}

/* The report waits until all that it saw is durable, so by then the whole log is readable. */
static struct partition_report report_on(const struct message_log *log)
{
    return (struct partition_report){
        .segments = log->segments->len,
        .oldest_offset = log->start_offset,
        .next_offset = log->end_offset,
        .high_watermark = log->end_offset,
        .size_bytes = message_log_held_bytes(log),
        .oldest_segment_at_ms =
            message_log_is_empty(log) ? 0 : segment_block(message_log_segment(log, 0), 0).time_ms,
    };
}

void describe_run(struct command *command, struct local_topic *topic)
{
    if (!measure_ready_age(command, topic))
        return;

    struct describe *describe = &command->describe;
    describe->topic = command_copy_topic(catalog_find_id(topic->broker->catalog, topic->id));
    describe->totals = topic->totals;
    describe->partitions = g_new(struct partition_report, topic->partitions->len);
    for (uint32_t i = 0; i < topic->partitions->len; i++) {
        const struct partition *partition = local_topic_partition(topic, i);
        const struct consumer *consumer = &partition->consumer;
        describe->partitions[i] = report_on(&partition->log);
        describe->counts.ready += consumer_ready_count(consumer, partition->log.end_offset);
        describe->counts.leased += consumer_leased_count(consumer);
    }
    describe->is_held = local_topic_setting(topic, TOPIC_RETENTION_POLICY) == RETENTION_ACKED &&
                        describe->counts.ready + describe->counts.leased > 0;
    if (describe->at_once)
        command_finish(command);
    else
        command_finish_when_durable(command);
}
