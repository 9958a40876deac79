/* leases.h: how leases end: by a settle, or by lapsing. */
#pragma once

#include "broker/local_topic.h"

/* `requested_ms` is 0 for the topic's length. */
uint64_t leases_length_ms(const struct partition *partition, uint64_t requested_ms);

/* Fills in `settled`. */
void leases_settle(struct local_topic *topic, struct settlement *settlement, uint64_t now_ms);

/* Says that a message of the partition is done with. */
void leases_note_settled(struct partition *partition);

/* Makes sure that the partition's first lease to lapse is noticed. */
void leases_watch(struct partition *partition);
void leases_on_timer(struct timer *timer);
