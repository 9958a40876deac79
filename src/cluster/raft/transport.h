/* transport.h: libraft's streams to and from other members. The links make them on the node's loop,
 * as socket pairs, and they come here by letter. Runs on the Raft thread. */
#pragma once

#include "base/list.h"
#include "cluster/mailbox.h"

#include <raft.h>
#include <raft/uv.h>

struct raft_transport {
    struct raft_uv_transport plain; /* for raft_uv_init */
    uv_loop_t *loop;
    struct mailbox *to_node;
    raft_uv_accept_cb accepted; /* NULL unless libraft is listening */
    struct list dials;
};

/* `transport` must not move. */
void raft_transport_init(struct raft_transport *transport, uv_loop_t *loop,
                         struct mailbox *to_node);

/* These two take `socket`. A dial that failed gives -1. */
void raft_transport_accept(struct raft_transport *transport, uint64_t node, int socket);
void raft_transport_finish_dial(struct raft_transport *transport, uint64_t node, int socket);
