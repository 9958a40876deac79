/* socket_batch.h: puts off the small reads and sends of a turn, to do each kind together. That
 * saves system calls, and the kernel's code and ours no longer evict each other from the
 * processor's caches at every request.
 *
 * Reads are done at TURN_RECEIVE and sends at TURN_SEND. No callback runs inside a call. */
#pragma once

#include "base/list.h"
#include "base/runtime.h"
#include "net/socket_ring.h"

#define SOCKET_BATCH_READ_BYTES (32 * KIB)

/* Removing its link cancels it, though perhaps only after its bytes have moved. */
struct socket_task {
    /* Fills in the transfer, just before it is done. A read's comes with room of its own, and may
     * be made smaller. */
    void (*begin)(struct socket_task *task, struct transfer *transfer);

    /* A read's bytes are lent for the call. */
    void (*end)(struct socket_task *task, const struct transfer *transfer);

    struct link link;
    const struct transfer *transfer; /* the batch's own */
};

/* `runtime` must outlive the result, and be running its timers. */
struct socket_batch *socket_batch_create(struct runtime *runtime);

/* Accepts NULL. No task may be left. */
void socket_batch_destroy(struct socket_batch *batch);

/* Accepts a task that has been added already. */
void socket_batch_add(struct socket_batch *batch, enum transfer_direction direction,
                      struct socket_task *task);
