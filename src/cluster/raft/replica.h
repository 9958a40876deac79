/* replica.h: libraft, with a copy of the catalog of its own to take snapshots from. libraft blocks
 * its loop on the disk, so it has a thread and a loop of its own, and is reached by letter. */
#pragma once

#include "base/log.h"
#include "cluster/mailbox.h"
#include "store/disk.h"

struct replica;

/* All that this points to must outlive the replica. */
struct replica_options {
    struct disk *disk;
    const char *data_dir; /* the folder that `disk` stands for */
    const struct logger *logger;
    struct mailbox *to_node;

    uint64_t node_id;
    bool has_identity_file;
    bool is_alone; /* so it founds a catalog if it has none, rather than wait to be sent one */

    uint32_t snapshot_entries;
    uint32_t election_timeout_ms;
};

/* Copies `options`, and touches no file. On failure, fills `error` and returns NULL. */
struct replica *replica_create(const struct replica_options *options, struct error *error);

struct mailbox *replica_mailbox(struct replica *replica);

/* Starts the thread, which replays what is stored. One that cannot says so by LETTER_FAILED. */
void replica_start(struct replica *replica);

/* Accepts NULL. Blocks until it has read its letters and libraft has stopped. */
void replica_destroy(struct replica *replica);
