/* partition.h: one log and its consumer. Everything durable about a partition changes through a
 * record, and the code that applies a new record is the code that replays an old one. */
#pragma once

#include "broker/record.h"
#include "catalog/topic.h"
#include "queue/consumer.h"
#include "queue/remembered.h"
#include "store/log_reader.h"
#include "store/store.h"

struct partition {
    struct local_topic *topic;
    uint32_t index;

    /* Durable. */
    uint64_t epoch;
    uint64_t sequence; /* of its last record */
    uint64_t revision; /* of the catalog change that it last took up */
    struct topic_settings settings;
    struct message_log log;
    struct consumer consumer;
    struct remembered ids;

    /* Since the last checkpoint began. */
    struct link in_changed;
    bool consumer_changed;

    /* Nobody sees a message until it is durable. */
    uint64_t high_watermark;
    uint64_t next_high_watermark; /* once `commit` resumes */
    struct waiter commit;

    struct timer lapse_timer;
    struct timer forget_timer;
    struct list pinned_polls;
    uint64_t unsettled_trimmed; /* by the latest trim */
    uint64_t oldest_time_ms;    /* no message that it holds is older */
    bool may_have_dead_space;

    /* The last commit time that was looked up for a report. */
    uint64_t probed_offset;
    uint64_t probed_time_ms;
};

/* An empty partition at the end of the topic's row, which no record has yet touched. */
struct partition *partition_add(struct local_topic *topic);

/* Frees the memory of a partition that its topic has let go. */
void partition_free(struct partition *partition);

/* False if the record does not fit the state. */
bool partition_apply(struct partition *partition, enum record_type type, struct slice body,
                     struct error *error);

/* Each of these journals a record and applies it. */
void partition_create_log(struct partition *partition);
void partition_configure(struct partition *partition, const struct catalog_topic *topic);
void partition_delete(struct partition *partition);
void partition_append(struct partition *partition, const struct message *message,
                      uint64_t max_segment_bytes);
void partition_remove_segment(struct partition *partition, const struct segment *segment);
void partition_replace_segment(struct partition *partition, struct slice description);
void partition_decide(struct partition *partition, const struct consumer_event *event);
void partition_remember(struct partition *partition, struct fingerprint id, uint64_t until_ms);

/* Lets go of the oldest page of ids. That takes no record, as a lapsed id counts for nothing. */
void partition_forget_ids(struct partition *partition);

/* Returns how many of the messages that it dropped were unsettled. */
uint64_t partition_trim(struct partition *partition, uint64_t offset);

/* A checkpoint's entries. STATE_PARTITION holds its epoch and sequence, the log's own numbers, and
 * then the body of a RECORD_CONFIGURE. */
void partition_save(struct partition *partition, struct buffer *entries);
bool partition_restore(struct partition *partition, struct state_key key, struct slice value,
                       struct error *error);

/* The message that a consume would lease now, or NO_OFFSET. */
uint64_t partition_next_delivery(const struct partition *partition);

static inline uint64_t partition_setting(const struct partition *partition,
                                         enum topic_setting setting)
{
    return partition->settings.values[setting];
}
