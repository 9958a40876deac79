/* priority_stage.h: the clients of priority queues, on one node. */
#pragma once

#include "reckoning.h"

/* Before the first start. The world then has them until priority_stage_free. */
void priority_stage_create(struct world *world);
void priority_stage_free(struct world *world);

/* Returns early if the broker goes down. */
void priority_stage_run(struct world *world, uint32_t action_count);

/* Runs the clients until a partition is in the middle of some upkeep, where the caller is to crash.
 * The first is for a broker that has just started. False if that moment does not come. */
bool priority_stage_ambush_load(struct world *world);
bool priority_stage_ambush(struct world *world);

extern const struct audits priority_stage_audits;
