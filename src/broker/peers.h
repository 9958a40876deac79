/* peers.h: what the broker needs of the network: one link to each other member, which carries
 * frames whole and in order for as long as it is up, and may lose any tail of them when it goes
 * down. Calls and callbacks run on the loop thread, and no callback runs inside a call. */
#pragma once

#include "base/slice.h"
#include "base/units.h"

/* The largest command with its encoding fits in one frame. */
#define PEERS_MAX_FRAME_BYTES (32 * MIB)

/* A link goes down when nothing has been heard on it for this long. */
#define PEERS_SILENCE_MS (3 * SECOND_MS)

struct peers_listener {
    void *context;

    /* These two alternate for each node. Nothing from an earlier link arrives after either. */
    void (*linked)(void *context, uint64_t node);
    void (*unlinked)(void *context, uint64_t node);

    /* `frame` is lent for the call. */
    void (*received)(void *context, uint64_t node, struct slice frame);
};

struct peers {
    /* Copies `listener`, which then hears of the links that are already up too. The
     * implementation's owner stops it before the broker is closed. */
    void (*start)(struct peers *peers, const struct peers_listener *listener);

    /* Copies `head` and `body` as one frame, which goes out with all others of this turn. It is
     * dropped if the link is down. */
    void (*send)(struct peers *peers, uint64_t node, struct slice head, struct slice body);

    /* What has been sent to the node and has yet to leave this one. */
    uint64_t (*backlog_bytes)(struct peers *peers, uint64_t node);
};
