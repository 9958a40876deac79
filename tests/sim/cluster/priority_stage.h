/* priority_stage.h: the clients of priority queues, through any node of a cluster. */
#pragma once

#include "fleet.h"

/* Makes the first use of priority queues, waits for their partitions, and starts the clients. */
struct priority_stage *priority_stage_create(struct fleet *fleet);

/* They begin no call while they are paused. */
void priority_stage_pause(struct priority_stage *own, bool is_paused);

/* One that a client uses, and for choice one on which a pull waits. */
uint32_t priority_stage_draw_partition(struct priority_stage *own);

/* The hidden topic, for steps that move its partitions. */
const struct tracked_topic *priority_stage_topic(void);

/* Runs until a partition is in the middle of some upkeep, and cuts its owner's power there. Does
 * not if that never comes. */
void priority_stage_ambush(struct priority_stage *own);

/* For clients that are paused. Heals the cluster, inspects and deletes the queues, and frees
 * itself. */
void priority_stage_finish(struct priority_stage *own);
