/* stream_parts.h: what a stream's life (stream.c), its reading and its sending share. */
#pragma once

#include "base/list.h"
#include "net/stream.h"

static inline struct stream *stream_of_socket(void *socket)
{
    return CONTAINER_OF(socket, struct stream, socket);
}

static inline int stream_descriptor(const struct stream *stream)
{
    int descriptor = -1;
    uv_fileno((const uv_handle_t *)&stream->socket, &descriptor);
    return descriptor;
}

/* stream_reading.c */

void stream_prepare_reading(struct stream *stream);
void stream_break_for(struct stream *stream, int failure);

/* stream_sending.c */

void stream_prepare_sending(struct stream *stream);

/* Sends, and frees, what TLS itself has to say. */
bool stream_send_records(struct stream *stream, struct buffer *records);

void stream_send_closing_notice(struct stream *stream);
