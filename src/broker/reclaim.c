#include "broker/reclaim.h"

#include "broker/node.h"
#include "broker/retention.h"
#include "store/compactor.h"

/* A message that was first delivered more recently is likely to be acked without our help. */
#define STRAGGLER_AGE_MS SECOND_MS

/* A file takes up this much disk however little it holds. */
#define MIN_COMPACTION_BYTES (4 * KIB)

enum {
    REMOVALS_PER_TURN = 64,
};

/* The unsettled messages of a segment that the consumer has passed. */
struct survivors {
    GArray *offsets;
    bool are_stragglers;
};

/* Stops counting once they are too many for the segment to be mostly dead. */
static struct survivors find_survivors(const struct partition *partition,
                                       const struct segment *segment)
{
    uint64_t now_ms = runtime_wall_ms(partition->topic->broker->runtime);
    struct survivors survivors = {g_array_new(FALSE, FALSE, sizeof(uint64_t)), true};
    struct unsettled_walk walk =
        unsettled_walk_from(&partition->consumer.unsettled, segment->first_offset);
    for (const struct unsettled *entry; (entry = unsettled_walk_next(&walk)) != NULL;) {
        if (entry->offset >= segment->end.offset ||
            survivors.offsets->len > segment->message_count / 2)
            break;
        g_array_append_val(survivors.offsets, entry->offset);
        /* One from the future, after a step of the clock, wraps round and counts as old. */
        if (now_ms - entry->first_delivered_ms < STRAGGLER_AGE_MS)
            survivors.are_stragglers = false;
    }
    return survivors;
}

static void on_compacted(void *context, struct slice description)
{
    struct partition *partition = context;
    partition_replace_segment(partition, description);
    retention_review(partition->topic); /* the compactor is free for the next segment */
}

/* False if the segment needs another look even if no more is acked. */
static bool reclaim_segment(struct partition *partition, struct segment *segment)
{
    struct survivors survivors = find_survivors(partition, segment);
    g_autoptr(GArray) offsets = survivors.offsets;
    if (offsets->len == 0) {
        partition_remove_segment(partition, segment);
        return true;
    }
    if (offsets->len > segment->message_count / 2 || segment->end.position <= MIN_COMPACTION_BYTES)
        return true;
    if (survivors.are_stragglers && compactor_is_idle(partition->log.store))
        compactor_start(segment, g_steal_pointer(&offsets), on_compacted, partition);
    return false;
}

static bool reclaim_partition(struct partition *partition)
{
    const struct message_log *log = &partition->log;
    partition_trim(partition, consumer_floor(&partition->consumer));

    bool finished = true;
    guint count_before = log->segments->len;
    /* Backwards, so that a removal moves none of the segments that are yet to be looked at. */
    for (guint i = message_log_find_segment(log, partition->consumer.cursor, 0); i-- > 0;) {
        if (count_before - log->segments->len == REMOVALS_PER_TURN)
            return false;
        finished &= reclaim_segment(partition, message_log_segment(log, i));
    }
    return finished;
}

bool reclaim_topic(struct local_topic *topic)
{
    bool finished = true;
    for (uint32_t i = 0; i < topic->partitions->len; i++) {
        struct partition *partition = local_topic_partition(topic, i);
        if (partition->may_have_dead_space)
            partition->may_have_dead_space = !reclaim_partition(partition);
        finished &= !partition->may_have_dead_space;
    }
    return finished;
}
