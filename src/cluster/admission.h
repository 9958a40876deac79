/* admission.h: both sides of a join. Any member that has caught up lets a node in, by proposing it
 * to the catalog; the leader then brings it into libraft. */
#pragma once

#include "cluster/state.h"

/* Asks the nodes in `options.join` in turn, for as long as this one is joining or alone. */
void admission_apply(struct cluster *cluster);

void admission_consider(struct cluster *cluster, struct join_request *request,
                        struct slice question);

/* Call it once the links are closed, and the proposer is gone. */
void admission_close(struct cluster *cluster);
