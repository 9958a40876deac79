/* raft_streams.h: opening libraft's streams. Every member needs one to every other, even where only
 * one of a pair knows the other's address or can reach it. So they are dialled the way that the
 * link was: the end that accepted the link asks over it to be called back. */
#pragma once

#include "cluster/link/connection.h"
#include "cluster/link/mesh.h"

void raft_streams_accept(struct connection *connection);

/* The neighbour has asked for a call. */
void raft_streams_call_back(struct neighbour *neighbour);

void raft_streams_accept_call_back(struct connection *connection);

/* Ends every stream to or from the node, at the end of this turn. */
void raft_streams_end(struct links *links, uint64_t node);
