/* introduction.h: a connection from its TLS handshake until it is proven or refused. One that we
 * dialled then tells its owner; one that we accepted is handed to whatever serves its purpose. */
#pragma once

#include "cluster/link/connection.h"

#define INTRODUCTION_TIMEOUT_MS (3 * SECOND_MS)
#define INTRODUCTION_MAX_HANDSHAKE_BYTES (64 * KIB)

void introduction_follow_handshake(struct connection *connection, const struct error *failure);

/* How much may be read next. With 0 the stream breaks. */
size_t introduction_room_bytes(const struct connection *connection);

/* Takes what belongs to the greeting from `bytes`. */
void introduction_receive(struct connection *connection, struct slice *bytes);

/* Fails a broken connection as a refusal, if it was one. Merely hanging up is not: health checks
 * do that, and so does the loser of a simultaneous dial. */
void introduction_note_break(struct connection *connection);

/* Fails a connection that has had its chance. */
void introduction_give_up(struct connection *connection, const char *cause);
