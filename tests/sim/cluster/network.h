/* network.h: the links between hosts, which do the worst that broker/peers.h allows. Frames are
 * late, a link that breaks loses any tail of them, and each end hears of that in its own time. */
#pragma once

#include "sim/sim.h"

#include "broker/peers.h"

struct fleet;
struct host;

enum {
    NETWORK_PORTS = 8,
};

/* One end of the link to another host. */
struct link_end {
    GQueue inbound;      /* frames, and news of the link */
    uint64_t bytes;      /* of those frames */
    uint64_t free_at_us; /* nothing new comes before this */
    uint32_t session;    /* of the link, if it is whole; otherwise 0 */
    uint32_t believed;   /* the session that the broker was last told is up, or 0 */
    bool is_cut;         /* nothing passes, not consensus either, until it is healed */
};

struct port {
    struct peers peers;
    struct peers_listener listener;
    bool is_open;
    struct link_end ends[NETWORK_PORTS]; /* by the other host's index */
};

struct network {
    uint64_t max_delay_us;
    uint32_t sessions;
};

void port_init(struct port *port);

/* The others notice soon if it says goodbye, as a kernel does for a process that has ended. */
void port_stop(struct port *port, bool says_goodbye);

/* Breaks the links of hosts that have hung for too long, and makes the links that can be made. */
void network_review(struct fleet *fleet);

/* The link is made again soon. Accepts one that is down. */
void network_break(struct host *one, struct host *other);

/* The same, and it loses every frame that is on its way. */
void network_sever(struct host *one, struct host *other);

/* What `from` sends from now on is held up for so long, and the link stays up. */
void network_stall(struct host *from, struct host *to, uint64_t duration_ms);

void network_cut(struct host *one, struct host *other);

/* Cuts off the hosts whose bits are in `group` from the rest. */
void network_split(struct fleet *fleet, uint32_t group);

void network_heal(struct fleet *fleet);

/* A host that is awake reaches itself. */
bool network_reaches(const struct host *one, const struct host *other);
