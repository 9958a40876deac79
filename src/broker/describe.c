/* COMMAND_DESCRIBE. Counts are kept and not computed, so a report costs the same at any depth. */
#include "broker/node.h"
#include "broker/probe.h"
#include "broker/retention.h"

/* A consumer that has seen no worker for this long has none. */
#define WORKER_GAP_MS (5 * SECOND_MS)

/* Probing. It goes through the consumers in the order of their ids, so that it can wait for a read
 * and go on whatever has changed. */

/* The one with the lowest id from `id` on, among those that the report is about. */
static struct local_consumer *next_to_probe(const struct describe *describe,
                                            const struct local_topic *topic,
                                            struct local_consumer *chosen, uint64_t id)
{
    if (describe->every_consumer) {
        GTreeNode *node = g_tree_lower_bound(topic->consumers_by_id, &id);
        return node != NULL ? g_tree_node_value(node) : NULL;
    }
    struct local_consumer *next = chosen != NULL && chosen->id >= id ? chosen : NULL;
    FOR_EACH_PUMP (pump, topic) {
        if (pump->id >= id && (next == NULL || pump->id < next->id))
            next = pump;
    }
    return next;
}

static bool probe_all(struct command *command, const struct local_topic *topic,
                      struct local_consumer *chosen)
{
    struct command_progress *progress = &command->progress;
    if (progress->notes == NULL)
        progress->notes = g_new0(uint64_t, 1);
    uint64_t *id = progress->notes;
    for (struct local_consumer *consumer;
         (consumer = next_to_probe(&command->describe, topic, chosen, *id)) != NULL;) {
        if (!probe_consumer(consumer, progress))
            return false;
        *id = consumer->id + 1;
        progress->partitions_visited = 0;
    }
    return true;
}

/* Consumers. The report waits until all that it saw is durable, so it counts the whole log. */

static uint64_t age_ms(uint64_t time_ms, uint64_t now_ms)
{
    return time_ms < now_ms ? now_ms - time_ms : 0;
}

static struct consumer_counts count(const struct local_consumer *consumer, uint64_t now_ms)
{
    struct consumer_counts counts = {0};
    uint64_t oldest_ms = NEVER;
    for (uint32_t i = 0; i < consumer->readings->len; i++) {
        const struct reading *reading = local_consumer_reading(consumer, i);
        const struct consumer *state = &reading->state;
        counts.ready += consumer_ready_count(state, reading->partition->log.end_offset);
        counts.leased += state->leased.count;
        counts.delayed +=
            reading->partition->schedule.count + state->delayed.count + state->exhausted.count;
        counts.blocked += consumer_blocked_count(state);
        uint64_t time_ms = probe_oldest_time_ms(reading);
        oldest_ms = MIN(oldest_ms, time_ms);
    }
    counts.oldest_ready_age_ms = age_ms(oldest_ms, now_ms);
    return counts;
}

static bool has_workers(const struct local_consumer *consumer)
{
    uint64_t used_ms = consumer->last_used_steady_ms;
    return consumer->poll_count > 0 || !list_is_empty(&consumer->windows) ||
           (used_ms > 0 &&
            runtime_steady_ms(consumer->topic->broker->runtime) - used_ms < WORKER_GAP_MS);
}

static enum stall find_stall(const struct local_consumer *consumer, struct consumer_counts counts)
{
    if (counts.ready + counts.blocked == 0)
        return STALL_NONE;
    if (consumer->entry.settings.paused)
        return STALL_PAUSED;
    enum stall stall = STALL_BLOCKED_KEYS;
    for (uint32_t i = 0; i < consumer->readings->len; i++) {
        const struct reading *reading = local_consumer_reading(consumer, i);
        uint64_t end_offset = reading->partition->log.end_offset;
        struct consumer_limits limits = reading_limits(reading);
        if (consumer_next(&reading->state, end_offset, limits) != NO_OFFSET)
            return has_workers(consumer) ? STALL_NONE : STALL_NO_WORKERS;
        if (consumer_ready_count(&reading->state, end_offset) > 0)
            stall = reading->state.leased.count >= limits.max_leased ? STALL_IN_FLIGHT_CAP
                                                                     : STALL_UNSETTLED_CAP;
    }
    return stall;
}

static void report_consumer(struct describe *describe, const struct local_consumer *consumer,
                            uint64_t now_ms)
{
    const struct catalog_consumer *entry = catalog_find_consumer_id(
        consumer->topic->broker->catalog, consumer->topic->id, consumer->id);
    struct consumer_report report = {
        .consumer = catalog_consumer_resolve(entry, &describe->topic),
        .counts = count(consumer, now_ms),
        .totals = consumer->totals,
        .last_poll_at_ms = consumer->last_poll_at_ms,
        .waiting_polls = consumer->poll_count,
    };
    report.stalled_by = find_stall(consumer, report.counts);
    g_array_append_val(describe->consumers, report);
}

static void report_every_consumer(struct describe *describe, const struct local_topic *topic,
                                  uint64_t now_ms)
{
    const struct catalog *catalog = topic->broker->catalog;
    for (const struct catalog_consumer *entry =
             catalog_next_consumer(catalog, topic->id, SLICE(""));
         entry != NULL;
         entry = catalog_next_consumer(catalog, topic->id, slice_of_string(entry->name)))
        report_consumer(describe, local_consumer_find(topic, entry->id), now_ms);
}

/* Children */

static void report_child(struct describe *describe, const struct local_consumer *link,
                         uint64_t now_ms)
{
    struct child_report report = {
        .name = g_strdup(link->entry.name),
        .filter = g_strdup(link->entry.settings.filter),
        .delay_ms = link->pump.delay_ms,
        .copied = link->totals.delivered,
        .dropped = link->totals.dropped,
    };
    struct consumer_counts counts = count(link, now_ms);
    report.lag_messages = counts.ready;
    report.due_lag_ms = age_ms(report.delay_ms, counts.oldest_ready_age_ms);
    g_array_append_val(describe->children, report);
}

/* The topic */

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

static void clear_consumer_report(gpointer report)
{
    catalog_consumer_clear(&((struct consumer_report *)report)->consumer);
}

static void clear_child_report(gpointer report)
{
    g_free(((struct child_report *)report)->name);
    g_free(((struct child_report *)report)->filter);
}

static void report_topic(struct describe *describe, const struct local_topic *topic)
{
    describe->topic = catalog_topic_copy(catalog_find_id(topic->broker->catalog, topic->id));
    describe->totals = topic->totals;
    describe->partitions = g_new(struct partition_report, topic->partitions->len);
    for (uint32_t i = 0; i < topic->partitions->len; i++) {
        const struct partition *partition = local_topic_partition(topic, i);
        describe->partitions[i] = report_on(&partition->log);
        describe->scheduled += partition->schedule.count;
    }
    const struct local_consumer *holder = retention_find_holder(topic);
    describe->holder = holder != NULL ? g_strdup(holder->entry.name) : NULL;

    describe->consumers = g_array_new(FALSE, FALSE, sizeof(struct consumer_report));
    describe->children = g_array_new(FALSE, FALSE, sizeof(struct child_report));
    g_array_set_clear_func(describe->consumers, clear_consumer_report);
    g_array_set_clear_func(describe->children, clear_child_report);
}

void describe_run(struct command *command, struct local_topic *topic)
{
    struct describe *describe = &command->describe;
    struct local_consumer *chosen = topic->default_consumer;
    if (describe->consumer.size > 0 &&
        (chosen = command_find_consumer(command, topic, describe->consumer)) == NULL) {
        command_finish(command);
        return;
    }
    if (!probe_all(command, topic, chosen))
        return;

    uint64_t now_ms = runtime_wall_ms(topic->broker->runtime);
    report_topic(describe, topic);
    if (describe->every_consumer)
        report_every_consumer(describe, topic, now_ms);
    else if (chosen != NULL)
        report_consumer(describe, chosen, now_ms);
    FOR_EACH_PUMP (link, topic)
        report_child(describe, link, now_ms);
    if (describe->at_once)
        command_finish(command);
    else
        command_finish_when_durable(command);
}

void describe_clear(struct describe *describe)
{
    catalog_topic_clear(&describe->topic);
    g_clear_pointer(&describe->partitions, g_free);
    g_clear_pointer(&describe->consumers, g_array_unref);
    g_clear_pointer(&describe->children, g_array_unref);
    g_clear_pointer(&describe->holder, g_free);
}
