/* cluster.h: this node as a member of a cluster, which may have no other. Calls and callbacks run
 * on the node's loop, except that the consensus may be started from any thread. */
#pragma once

#include "broker/consensus.h"
#include "broker/overview.h"
#include "cluster/links.h"
#include "store/disk.h"

#define FOUNDER_DEFAULT_NAME "dray-0"

struct cluster;

/* All that this points to must outlive the cluster. */
struct cluster_options {
    uv_loop_t *loop;
    struct runtime *runtime;
    struct disk *disk;
    const char *data_dir; /* the folder that `disk` stands for */

    /* NULL for the one that it has. A new founder is then FOUNDER_DEFAULT_NAME, and a new joiner is
     * named after its id. */
    const char *name;

    /* Where to listen, the secrets and the TLS files; the cluster fills in the rest. Without a
     * secret the port stays closed. */
    struct links_options links;
    const char *advertised_host;
    uint16_t advertised_port; /* 0 for the one that it listens on */
    uint16_t http_port;
    char *const *join; /* host:port of members to ask; ends with NULL, or is NULL */

    uint32_t snapshot_entries; /* between snapshots */
    uint32_t election_timeout_ms;
    uint64_t leader_wait_ms; /* for which a proposal waits for there to be a leader */
    uint64_t timeout_ms;     /* after which its outcome is reported as unknown */
    uint64_t vouch_ms; /* a leader lets nobody abandon a member that it has heard within this */

    /* Once: the node must stop, as it has been decommissioned (ERROR_DRAINING) or abandoned
     * (ERROR_FORBIDDEN), or the cluster will not have it (ERROR_INVALID). */
    void (*turned_away)(void *context, const struct error *why);

    /* Whether the node still has partitions, or messages for others. May be NULL if it never has.
     */
    bool (*holds_messages)(void *context);
    void *context;
};

/* host:port, with an IPv6 address in brackets. The caller frees it with g_free. */
char *cluster_format_address(const char *host, uint16_t port);

/* A snapshot every 1,024 entries; 500 ms, 3 s, 10 s and 15 s. */
struct cluster_options cluster_default_options(void);

/* Copies `options`, reads or makes the node's identity, and opens the port. On failure, fills
 * `error` and returns NULL; the codes of `turned_away` mean the same here. */
struct cluster *cluster_create(const struct cluster_options *options, struct error *error);

uint64_t cluster_node_id(const struct cluster *cluster);
const char *cluster_node_name(const struct cluster *cluster);
struct consensus *cluster_consensus(struct cluster *cluster);
struct overview *cluster_overview(struct cluster *cluster);

/* NULL while the port is closed. The broker's channel, and reloading, are the caller's. */
struct links *cluster_links(struct cluster *cluster);

/* The listener hears nothing, and neither do other nodes, until this is called, so that whoever
 * starts the consensus can finish opening on another thread. */
void cluster_release(struct cluster *cluster);

/* Before a stop: hands the leadership to another voter, if this node has it and one can take it.
 * Returns false if there is nothing to wait for. Otherwise `done` runs once, within a second. */
bool cluster_retire(struct cluster *cluster, void (*done)(void *context), void *context);

/* Accepts NULL. Blocks until libraft has stopped; the listener hears nothing more. Not for use
 * inside a callback. The loop needs one more turn to let go of the memory. */
void cluster_destroy(struct cluster *cluster);
