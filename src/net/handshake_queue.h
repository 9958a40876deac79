/* handshake_queue.h: shares the loop between TLS handshakes and everything else. A handshake is
 * costly and anyone may ask for one, so its steps wait here, and each turn of the loop runs only a
 * slice of them. Addresses take turns, so one that asks for many delays few but itself.
 * Calls and steps run on the loop thread. */
#pragma once

#include "base/list.h"

#include <uv.h>

enum {
    HANDSHAKE_SLICE_US = 1000, /* a turn starts no further step after this long */
    HANDSHAKE_LANES = 256,     /* addresses are hashed to these, so that none takes memory */
};

struct handshake_step {
    void (*run)(struct handshake_step *step);
    struct link link; /* link_remove withdraws the step */
};

struct handshake_queue {
    uv_idle_t idler; /* the owner closes it, once no step waits; its `data` is the owner's */
    struct list lanes[HANDSHAKE_LANES];
    size_t next_lane;
};

/* The queue must not move afterwards. */
void handshake_queue_init(struct handshake_queue *queue, uv_loop_t *loop);

/* The step runs once, on a later turn. */
void handshake_queue_add(struct handshake_queue *queue, struct handshake_step *step,
                         const char *address);
