/* listener.h: opening a TCP port. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Returns a listening socket on the first address of `host` that can be bound, or -1 after filling
 * `error`. If `*port` is 0, it is set to the one that the kernel chose. */
int listener_open(const char *host, uint16_t *port, struct error *error);
