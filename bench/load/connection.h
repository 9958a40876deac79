/* connection.h: a TCP connection to a server on loopback, and its two buffers. */
#pragma once

#include "base/buffer.h"

struct connection {
    int socket;
    struct buffer output; /* drivers append to this */
    size_t output_sent;
    struct buffer input;
    struct slice unread; /* the end of `input`; drivers take from this */
};

/* A later receive that waits longer than `patience_s` fails the run. */
void connection_open(struct connection *connection, uint16_t port, int patience_s);
void connection_close(struct connection *connection);

/* Writes what the socket takes without waiting, and returns whether that was all. */
bool connection_send(struct connection *connection);

/* Adds at least a byte to `unread`, waiting if it must. Older slices of it become invalid. */
void connection_receive(struct connection *connection);

/* For the small requests of a set-up: sends, then receives. */
void connection_exchange(struct connection *connection);
