/* duplicates.h: storing a message once, however often it is sent with the same id. The id is
 * journaled in the same batch as its message, so a crash keeps both or neither. */
#pragma once

#include "broker/local_topic.h"

/* Whether the topic would remember this message's id. */
bool duplicates_are_checked(const struct local_topic *topic, const struct message *message);

bool duplicates_has(const struct partition *partition, struct slice id, uint64_t now_ms);

/* Fails with ERROR_TOO_MANY_REQUESTS if the node cannot remember `count` more ids. */
bool duplicates_check_room(const struct broker *broker, size_t count, struct error *error);

void duplicates_remember(struct partition *partition, struct slice id, uint64_t now_ms);

/* Makes sure that the partition's ids are let go once they lapse. */
void duplicates_watch(struct partition *partition);
void duplicates_on_timer(struct timer *timer);
