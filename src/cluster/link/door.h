/* door.h: the listening socket, and the few places in which callers wait until they are proven. */
#pragma once

#include "base/list.h"
#include "base/runtime.h"

#include <uv.h>

enum {
    DOOR_PLACES = 128,
    DOOR_ACCEPTS_PER_TURN = 32,
    DOOR_CROWDS = 256, /* addresses are hashed to these */
};

struct links;
struct connection;

struct door {
    uv_tcp_t listener;
    struct timer opener;
    struct timer turn_end;
    size_t knocks_this_turn;

    struct list waiting; /* of connections, oldest first */
    size_t waiting_count;
    size_t crowd_sizes[DOOR_CROWDS];
};

/* Takes over `descriptor`, which listens already. */
void door_open(struct links *links, int descriptor);

/* Frees the connection's place, if it has one. */
void door_release(struct door *door, struct connection *connection);

void door_close(struct links *links);
