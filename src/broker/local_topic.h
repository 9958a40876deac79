/* local_topic.h: the partitions of one topic that this node holds, and what they share. It is known
 * by its id alone, so nothing of a deleted topic can reach a new one of the same name. */
#pragma once

#include "broker/command.h"
#include "broker/partition.h"

struct local_topic {
    struct broker *broker;
    uint64_t id;
    GPtrArray *partitions;
    struct topic_totals totals;

    /* Where the next keyless message goes, and where the next consume looks first. */
    uint32_t produce_turn;
    uint32_t consume_turn;

    struct list polls; /* those that any partition can serve, the oldest first */
    uint64_t poll_count;
    struct timer wake_timer;

    struct timer retention_timer;
    struct waiter retention_read;
    uint32_t expiring_partition;
    uint64_t logged_drops;
};

/* NULL for none. */
struct local_topic *local_topic_find(const struct broker *broker, uint64_t id);

struct local_topic *local_topic_find_or_add(struct broker *broker, uint64_t id);

/* Frees the last partition, and with the last of all, the topic. */
void local_topic_pop_partition(struct local_topic *topic);

/* For the log. */
const char *local_topic_name(const struct local_topic *topic);

/* Fails with ERROR_INVALID. */
bool local_topic_check_partition(const struct local_topic *topic, uint32_t index,
                                 struct error *error);

uint64_t local_topic_held_bytes(const struct local_topic *topic);

static inline struct partition *local_topic_partition(const struct local_topic *topic,
                                                      uint32_t index)
{
    return g_ptr_array_index(topic->partitions, index);
}

/* A change of settings reaches all of the partitions in one batch, so they always agree. */
static inline uint64_t local_topic_setting(const struct local_topic *topic,
                                           enum topic_setting setting)
{
    return partition_setting(local_topic_partition(topic, 0), setting);
}
