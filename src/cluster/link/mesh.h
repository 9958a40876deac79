/* mesh.h: the one link to each other member, and the channels that share it. */
#pragma once

#include "base/list.h"
#include "cluster/link/greeting.h"
#include "cluster/links.h"

#include <glib.h>

struct connection;
struct dial;

struct mesh_channel {
    struct peers peers;
    struct links *links;
    enum link_channel id;
    struct peers_listener listener;
    bool is_started;
};

/* One channel of one link. It is linked once both ends listen, so no frame goes unheard. */
struct neighbour_channel {
    bool is_heard_here;
    bool is_heard_there;
    bool is_linked;
};

/* Another node that we have had to do with. It lasts as long as the links. */
struct neighbour {
    struct links *links;
    struct link link;
    uint64_t node;
    char *name;    /* for the log */
    char *address; /* the last that we were given, or NULL */
    bool is_target;
    uint64_t heard_at_ms; /* while there is no connection */

    struct connection *connection;
    struct neighbour_channel channels[CHANNEL_END];

    struct dial *dial;
    struct timer redial;
    uint64_t backoff_ms;
    bool is_logged_unreachable;
};

struct mesh {
    struct mesh_channel channels[CHANNEL_END];
    struct timer announcer;
    struct list neighbours;
    GHashTable *by_node;
};

void mesh_init(struct links *links);

/* NULL for a node that we know nothing of. */
struct neighbour *mesh_find(const struct mesh *mesh, uint64_t node);

void mesh_set_targets(struct links *links, const struct link_target *targets, size_t count);

/* Dials each target that has no link and is not being dialled. */
void mesh_dial_targets(struct links *links);

/* Whether a caller that says `hello` should become the link to its node. */
bool mesh_wants(const struct links *links, const struct greeting *hello);

void mesh_accept(struct connection *connection);

void mesh_stop(struct links *links);
void mesh_free(struct mesh *mesh);
