/* socket_ring.h: reads from or sends to many sockets in one system call, through io_uring. Nothing
 * waits for a socket, and nothing is left in flight.
 *
 * Before Linux 6.1, and where io_uring is forbidden, as it is by Docker's default profile, each
 * socket gets a system call of its own. */
#pragma once

#include "base/log.h"

#include <sys/types.h>

enum {
    SOCKET_RING_TRANSFERS = 32,
};

enum transfer_direction {
    TRANSFER_IN,
    TRANSFER_OUT,
};

struct transfer {
    int descriptor;
    char *data;
    size_t size;
    ssize_t result; /* as from recv or send, but a failure is the negated errno value */
};

/* Only the calling thread may use the result. */
struct socket_ring *socket_ring_create(const struct logger *logger);

void socket_ring_destroy(struct socket_ring *ring);

/* `count` is at most SOCKET_RING_TRANSFERS. */
void socket_ring_run(struct socket_ring *ring, enum transfer_direction direction,
                     struct transfer *transfers, unsigned count);
