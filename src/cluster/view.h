/* view.h: the cluster as the front doors see it, which is broker/overview.h. */
#pragma once

#include "cluster/state.h"

void view_init(struct cluster *cluster);

/* After each change of the replica's status. */
void view_update(struct cluster *cluster);

/* Whoever waits for a `forget` hears nothing more. */
void view_close(struct cluster *cluster);
