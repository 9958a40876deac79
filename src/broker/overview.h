/* overview.h: what the front doors need of a cluster, to show it and to say whether this node is
 * ready. Calls and callbacks run on the loop thread, and no callback runs inside a call. */
#pragma once

#include "base/error.h"
#include "base/slice.h"
#include "base/units.h"

/* A member that has been silent for this long is dead. */
#define MEMBER_DEAD_AFTER_MS (30 * SECOND_MS)

struct member_view {
    bool is_voter;
    uint64_t silence_ms; /* as this node hears it; 0 for this node */
};

struct cluster_view {
    const char *name;         /* this node's, which the catalog of a lone one may lack */
    const char *http_address; /* likewise */
    uint64_t leader;          /* 0 if none has been heard from lately */
    uint64_t leaderless_ms;
    uint64_t catalog_bytes;    /* that have been applied since the start */
    uint64_t apply_stalled_ms; /* for which a committed entry has waited to be applied */
    uint64_t sent_bytes_total;
    uint64_t received_bytes_total;
    uint64_t refused_peers_total;
    uint64_t certificate_expires_at_ms; /* these two are 0 without a CA */
    uint64_t ca_expires_at_ms;
};

struct overview {
    struct cluster_view (*cluster)(struct overview *overview);
    struct member_view (*member)(struct overview *overview, uint64_t id);

    /* Drops a server of libraft's, by its name or id, that has no record in the catalog. `done`
     * runs once, and `failure` is NULL on success. */
    void (*forget)(struct overview *overview, struct slice server,
                   void (*done)(void *context, const struct error *failure), void *context);
};
