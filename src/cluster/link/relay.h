/* relay.h: makes a proven connection look like a plain socket, for a library that wants one. */
#pragma once

#include "cluster/link/connection.h"

/* Adopts `connection` and returns one end of a socket pair, which the caller owns. When either
 * ends, so does the other, and bytes that were held up may be lost. On failure, closes `connection`
 * and returns -1. */
int relay_start(struct connection *connection);
