/* intake.h: the one way into a topic, for produces, hand-offs, dead letters, redrives, children's
 * copies and events alike. It refuses nothing: the caller has checked what it needs to, and has
 * been admitted. Whoever moves a message settles it at its source in the same batch. */
#pragma once

#include "broker/local_topic.h"

/* The partition that a key or an id ties the message to, if it names none; else ANY_PARTITION. */
uint32_t intake_fixed_partition(const struct local_topic *topic, const struct new_message *message);

/* A message from elsewhere, which is to be delivered at once and never to expire. It keeps the
 * index of its partition where the two topics have equally many. */
struct new_message intake_moved(const struct message *message, const struct partition *source,
                                const struct local_topic *target);

/* The same, but with the target's default delay, and its TTL if the message has no expiry. One
 * that it has is put off by the delay. */
struct new_message intake_ordinary(const struct message *message, const struct partition *source,
                                   const struct local_topic *target);

/* False if the message alone is over the topic's size cap. */
bool intake_can_ever_fit(const struct local_topic *topic, const struct message *content);

/* What the message would take of the topic's size cap, if it has one. */
struct claim intake_claim(const struct local_topic *topic, const struct new_message *message,
                          uint64_t now_ms);

/* Journals the message, and returns the partition that it went to. The caller follows a run of
 * these with retention_note_produce. */
struct partition *intake_store(struct local_topic *topic, struct new_message *message,
                               uint64_t now_ms);

/* For the broker's own JSON, in a system topic. */
void intake_store_note(struct local_topic *topic, struct slice json);
