#include "net/socket_ring.h"

#include "base/assert.h"

#include <errno.h>
#include <glib.h>
#include <liburing.h>
#include <sys/socket.h>

enum {
    /* With MSG_DONTWAIT, io_uring too fails with EAGAIN where it would otherwise poll. */
    READ_FLAGS = MSG_DONTWAIT,
    SEND_FLAGS = MSG_DONTWAIT | MSG_NOSIGNAL,
};

struct socket_ring {
    struct io_uring uring;
    bool has_uring;
};

/* Returns 0 or the negated errno value. A sandbox may let a ring be made, and forbid its use. */
static int open_uring(struct io_uring *uring)
{
    /* These spare the kernel its locks. */
    unsigned flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN;
    int status = io_uring_queue_init(SOCKET_RING_TRANSFERS, uring, flags);
    if (status != 0)
        return status;
    status = io_uring_get_events(uring);
    if (status != 0)
        io_uring_queue_exit(uring);
    return status;
}

struct socket_ring *socket_ring_create(const struct logger *logger)
{
    struct socket_ring *ring = g_new0(struct socket_ring, 1);
    int status = open_uring(&ring->uring);
    ring->has_uring = status == 0;
    if (!ring->has_uring)
        log_write(logger, LOG_INFO,
                  "io_uring is not available (%s), so small requests take more processor time",
                  g_strerror(-status));
    return ring;
}

void socket_ring_destroy(struct socket_ring *ring)
{
    if (ring->has_uring)
        io_uring_queue_exit(&ring->uring);
    g_free(ring);
}

static void run_alone(enum transfer_direction direction, struct transfer *transfer)
{
    ssize_t size = direction == TRANSFER_IN
                       ? recv(transfer->descriptor, transfer->data, transfer->size, READ_FLAGS)
                       : send(transfer->descriptor, transfer->data, transfer->size, SEND_FLAGS);
    transfer->result = size >= 0 ? size : -errno;
}

static void prepare(struct io_uring *uring, enum transfer_direction direction,
                    struct transfer *transfer)
{
    struct io_uring_sqe *entry = io_uring_get_sqe(uring);
    if (direction == TRANSFER_IN)
        io_uring_prep_recv(entry, transfer->descriptor, transfer->data, transfer->size, READ_FLAGS);
    else
        io_uring_prep_send(entry, transfer->descriptor, transfer->data, transfer->size, SEND_FLAGS);
    io_uring_sqe_set_data(entry, transfer);
}

static void run_together(struct io_uring *uring, enum transfer_direction direction,
                         struct transfer *transfers, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        prepare(uring, direction, &transfers[i]);

    /* A signal, or a kernel that is short of memory, can cut a call short. */
    while (io_uring_cq_ready(uring) < count) {
        int status = io_uring_submit_and_wait(uring, count);
        ASSERT(status >= 0 || status == -EINTR || status == -EAGAIN || status == -ENOMEM);
    }

    struct io_uring_cqe *completions[SOCKET_RING_TRANSFERS];
    io_uring_peek_batch_cqe(uring, completions, count);
    for (unsigned i = 0; i < count; i++) {
        struct transfer *transfer = io_uring_cqe_get_data(completions[i]);
        transfer->result = completions[i]->res;
    }
    io_uring_cq_advance(uring, count);
}

void socket_ring_run(struct socket_ring *ring, enum transfer_direction direction,
                     struct transfer *transfers, unsigned count)
{
    ASSERT(count <= SOCKET_RING_TRANSFERS);
    if (ring->has_uring && count > 1) {
        run_together(&ring->uring, direction, transfers, count);
        return;
    }
    for (unsigned i = 0; i < count; i++)
        run_alone(direction, &transfers[i]);
}
