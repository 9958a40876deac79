/* connection.h: one connection with another node, whatever its purpose. Once both ends are proven
 * it carries frames, and pings so that each end notices when the other goes silent. */
#pragma once

#include "base/runtime.h"
#include "cluster/link/framing.h"
#include "cluster/link/greeting.h"
#include "net/stream.h"

#define CONNECTION_MAX_BACKLOG_BYTES (256 * MIB)

struct links;
struct connection;

struct connection_events {
    void (*proven)(void *owner); /* only for one that we dialled */
    void (*received)(void *owner, struct framing_frame frame);
    void (*emptied)(void *owner); /* there is no backlog now; may be NULL */

    /* The last event: the connection is closed. It also comes when the links are closed. */
    void (*lost)(void *owner, const struct error *cause);
};

struct connection {
    struct links *links;
    struct stream stream;
    struct link among_all;
    struct link at_door;
    const struct connection_events *events; /* NULL while it has no owner */
    void *owner;

    bool is_dialled;
    bool is_greeted; /* we have sent ours */
    bool is_proven;
    bool is_refused;        /* and stays only until the caller has heard why */
    uint64_t allowed_bytes; /* from the wire in all, until it is proven */
    struct greeting ours;
    struct greeting theirs;
    char greeting_bytes[GREETING_BYTES];
    size_t greeting_size;

    /* On the links' clock. Until it is proven, both are when it began. */
    uint64_t heard_at_ms;
    uint64_t spoke_at_ms;

    struct buffer partial;
    struct buffer filling; /* becomes `leaving` once that has left */
    struct buffer leaving;
    size_t left_bytes;
    struct timer flusher;
    const char *doom; /* why it is to fail at the end of this turn, or NULL */
};

/* NULL if the caller has gone already. */
struct connection *connection_accept(struct links *links, uv_stream_t *listener);

/* `node` is the one that is meant, or 0 for any. */
struct connection *connection_dial(struct links *links, const struct sockaddr *address,
                                   enum purpose purpose, uint64_t node);

/* Whether it is with `node` for `purpose`. A caller is with nobody until it is proven. */
bool connection_serves(const struct connection *connection, enum purpose purpose, uint64_t node);

void connection_adopt(struct connection *connection, const struct connection_events *events,
                      void *owner);

/* Copies `head` and `body` as one frame, which goes out with all others of this turn. */
void connection_send(struct connection *connection, unsigned kind, struct slice head,
                     struct slice body);

uint64_t connection_backlog_bytes(const struct connection *connection);

/* While it is not read, its silence is not held against it. */
void connection_set_reading(struct connection *connection, bool reading);

/* Pings, notices silence and lateness, and gives back idle memory. */
void connection_tick(struct connection *connection);

/* No event follows. The memory lasts until the end of the turn. */
void connection_close(struct connection *connection);

/* Closes it, and tells the owner at once. */
void connection_fail(struct connection *connection, const struct error *cause);

/* Likewise, but at the end of the turn, so it is safe inside a call. `cause` is a constant. */
void connection_doom(struct connection *connection, const char *cause);
