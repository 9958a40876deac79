/* window.h: the inside of a lease_window (broker.h). */
#pragma once

#include "broker/local_consumer.h"

/* It is freed once it is closed and its last lease has ended. */
struct lease_window {
    struct lease_holder holder;
    uint32_t max_leases;
    bool is_closed;

    bool was_attached;
    struct local_consumer *consumer; /* NULL before its first consume, and once that is deleted */
    struct link in_consumer;
    struct list held_back; /* its consume, while that waits for a lease to end */
};

/* False if the window belongs to a consumer that has gone. */
bool window_attach(struct lease_window *window, struct local_consumer *consumer);

void window_detach_all(struct local_consumer *consumer);

/* Accepts NULL. */
static inline bool window_is_full(const struct lease_window *window)
{
    return window != NULL && window->holder.count >= window->max_leases;
}
