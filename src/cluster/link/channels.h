/* channels.h: each channel as a struct peers. Any of these may run a listener's callbacks. */
#pragma once

#include "cluster/link/framing.h"
#include "cluster/link/mesh.h"

void channels_init(struct links *links);

/* Tells the other end which channels we listen to, and links those that both ends do. */
void channels_announce(struct neighbour *neighbour);

void channels_receive(struct neighbour *neighbour, struct framing_frame frame);

/* The link has gone down. */
void channels_unlink(struct neighbour *neighbour);
