/* ordeal.h: the random run. It is a series of rounds, each a spell of work in some weather that
 * ends in a mishap or an audit. After the last, everything must drain and go. */
#pragma once

#include "world.h"

/* With a ledger, the clients are those of traffic.h. Otherwise they are those of workload.h. */
void ordeal_run(struct world *world, bool keeps_ledger);
