/* ending.h: how every run ends. Faults stop, and the cluster must then come to rest by itself. */
#pragma once

#include "steps.h"

/* Mends every fault, abandons the hosts that have lost their disks, and waits until no move, drain
 * or rebalance is left. */
void ending_heal(struct fleet *fleet);

/* Heals, wakes every waiting poll, drains every consumer, and has the tracker balance its books.
 * Then no host may have anything left over, before the topics are deleted or after. */
void ending_run(struct fleet *fleet);
