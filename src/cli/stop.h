/* stop.h: being asked to stop, as a descriptor that any wait can include. It turns readable, for
 * good, on SIGINT or SIGTERM, so that a verb can finish what must not be left half done. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct stop {
    int fd; /* -1 while signals have their usual effect */
    int signal_fd;
};

/* Call this before starting threads. It also turns SIGPIPE into the error EPIPE. */
bool stop_open(struct stop *stop, struct error *error);

/* Also stops when the reader of the pipe `fd` goes away. */
void stop_watch_reader(const struct stop *stop, int fd);

/* Sleeps, but returns true as soon as a stop is asked for. */
bool stop_wait(const struct stop *stop, uint64_t timeout_ms);

bool stop_is_requested(const struct stop *stop);

/* Whether it was a signal that asked. */
bool stop_is_signalled(const struct stop *stop);

/* Waits until `fd` is ready for the poll(2) `events`, and returns true. Returns false if the time
 * is up or a stop is asked for first. `timeout_ms` may be NEVER. */
bool stop_wait_for(const struct stop *stop, int fd, short events, uint64_t timeout_ms);

/* Milliseconds on a clock that never steps. */
uint64_t stop_clock_ms(void);

void stop_close(struct stop *stop);
