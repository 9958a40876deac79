/* cluster.h: consensus through libraft, with this node as the only voter.
 *
 * libraft blocks its loop on the disk, so it has a thread and a loop of its own. Calls and
 * callbacks run on the node's loop, except that the consensus may be started from any thread. */
#pragma once

#include "broker/consensus.h"
#include "store/disk.h"

#include <uv.h>

struct cluster;

struct cluster_options {
    /* These four must outlive the cluster. */
    uv_loop_t *loop;
    struct disk *disk;
    const char *data_dir; /* the folder that `disk` stands for */
    const char *node_id;

    uint32_t snapshot_entries; /* between snapshots */
    uint64_t timeout_ms;       /* after which a proposal's outcome is reported as unknown */
};

/* A snapshot every 1,024 entries, and 10 s. */
struct cluster_options cluster_default_options(void);

/* Copies `options`, and touches no file until the consensus is started. On failure, fills `error`
 * and returns NULL. */
struct cluster *cluster_create(const struct cluster_options *options, struct error *error);

struct consensus *cluster_consensus(struct cluster *cluster);

/* The listener hears nothing until this is called, so that whoever starts the consensus can finish
 * opening on another thread. */
void cluster_release(struct cluster *cluster);

/* Accepts NULL. Blocks until libraft has stopped; the listener hears nothing more. Not for use
 * inside one of its callbacks. The loop needs one more turn to let go of the memory. */
void cluster_destroy(struct cluster *cluster);
