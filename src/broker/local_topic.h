/* local_topic.h: the partitions of one topic that this node holds, and what they share. It is known
 * by its id alone, so nothing of a deleted topic can reach a new one of the same name. */
#pragma once

#include "broker/command.h"
#include "broker/local_consumer.h"
#include "schema/schema.h"

/* Room that is wanted under a topic's size cap. */
struct claim {
    uint64_t bytes;
    uint64_t delayed_bytes; /* of those */
};

/* Zeroed is none. */
struct compiled_schema {
    struct schema *schema;
    char *name; /* for reports */
    uint32_t version;
};

static inline void compiled_schema_clear(struct compiled_schema *compiled)
{
    schema_unref(compiled->schema);
    g_free(compiled->name);
}

struct local_topic {
    struct broker *broker;
    uint64_t id;
    GPtrArray *partitions;
    struct topic_totals totals;
    uint32_t produce_turn; /* where the last keyless message went */
    struct claim claim;    /* by the produce that is being checked */

    uint32_t schema_version;         /* the catalog's; 0 for none */
    struct compiled_schema compiled; /* the latest that a payload has needed */

    struct list consumers; /* pumps too */
    GTree *consumers_by_id;
    struct local_consumer *default_consumer; /* NULL if it has been deleted */
    struct list pumps;                       /* in the order of attaching */
    struct list polled_consumers;
    bool has_durable_consumer;

    struct list tails;
    struct timer tail_timer;

    struct timer retention_timer;
    struct waiter retention_read;
    uint32_t expiring_partition;
    bool expects_review; /* within a second, and not only when its messages are next old */
    bool has_unreported_drops;
};

/* The body must not free `item`. */
#define FOR_EACH_CONSUMER(item, topic)                                                             \
    LIST_FOR_EACH_OF (struct local_consumer, in_topic, item, &(topic)->consumers)
#define FOR_EACH_PUMP(item, topic)                                                                 \
    LIST_FOR_EACH_OF (struct local_consumer, in_pumps, item, &(topic)->pumps)

/* NULL for none. */
struct local_topic *local_topic_find(const struct broker *broker, uint64_t id);

struct local_topic *local_topic_find_or_add(struct broker *broker, uint64_t id);

/* On failure, fills `error` and returns NULL. */
struct local_topic *local_topic_named(const struct broker *broker, struct slice name,
                                      struct error *error);

/* Frees the last partition, and with the last of all, the topic. */
void local_topic_pop_partition(struct local_topic *topic);

/* Says that more of a partition has become durable. */
void local_topic_note_arrival(struct local_topic *topic, uint32_t index);

/* Finishes every waiting poll and tail, empty. */
void local_topic_end_waits(struct local_topic *topic);

const char *local_topic_name(const struct local_topic *topic);

/* Fails with ERROR_INVALID. */
bool local_topic_check_partition(const struct local_topic *topic, uint32_t index,
                                 struct error *error);

uint64_t local_topic_held_bytes(const struct local_topic *topic, enum log_kind kind);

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
