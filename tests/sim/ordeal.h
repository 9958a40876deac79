/* ordeal.h: the random run. It is a series of rounds, each a spell of work in some weather that
 * ends in a mishap or an audit. After the last, everything must drain and go. */
#pragma once

#include "world.h"

/* Whose clients it has. */
enum ordeal_kind {
    ORDEAL_MODEL,    /* workload.h */
    ORDEAL_LEDGER,   /* traffic.h */
    ORDEAL_PRIORITY, /* priority_stage.h, with no flipped bits */
};

void ordeal_run(struct world *world, enum ordeal_kind kind);
