/* replica.h: libraft, with a copy of the catalog of its own to take snapshots from.
 * Calls and callbacks run on the Raft thread, and a callback may run inside a call. */
#pragma once

#include "cluster/cluster.h"

struct replica;

/* Loads and replays what is stored, blocking until it has. A replica that cannot start says so
 * through `failed` and refuses every proposal. `options` and `listener` must outlive it. */
struct replica *replica_start(uv_loop_t *loop, const struct cluster_options *options,
                              const struct consensus_listener *listener);

/* Copies `entry`. */
void replica_propose(struct replica *replica, struct slice entry, uint64_t token);

/* Begins to take the replica off its loop. */
void replica_stop(struct replica *replica);

/* Call it once the loop has run dry. */
void replica_free(struct replica *replica);
