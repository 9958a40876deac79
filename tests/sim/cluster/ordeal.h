/* ordeal.h: one random run of a cluster: rounds of faults under traffic, and then the ending. */
#pragma once

#include "fleet.h"

/* With priority queues, the clients are those of priority_stage.h, and no disk is lost or restored.
 */
void ordeal_run(struct fleet *fleet, bool has_priority);
