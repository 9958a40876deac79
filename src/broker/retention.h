/* retention.h: when a topic's messages go: by age, once acked, or at its size cap. */
#pragma once

#include "broker/local_topic.h"

/* How large the topic's segments may grow. */
uint64_t retention_segment_bytes(const struct local_topic *topic);

/* Fails with ERROR_TOPIC_FULL if unacked messages leave no room for a produce under the cap. */
bool retention_check_room(struct local_topic *topic, uint64_t record_bytes, struct error *error);

void retention_note_produce(struct local_topic *topic);
void retention_note_settle(struct local_topic *topic);

/* Looks the topic over afresh, as after a change of its settings. */
void retention_review(struct local_topic *topic);

void retention_on_timer(struct timer *timer);
void retention_on_read(struct waiter *waiter);
