#include "net/stream_parts.h"

#include "net/tls_session.h"

#include <glib.h>

static void prepare(struct stream *stream, uv_loop_t *loop, const struct tls_context *tls,
                    struct handshake_queue *handshakes, const struct stream_events *events)
{
    *stream = (struct stream){
        .events = events,
        .tls = tls != NULL ? tls_session_create(tls, events->tls_protocol) : NULL,
        .handshakes = handshakes,
    };
    stream_prepare_reading(stream);
    stream_prepare_sending(stream);
    uv_tcp_init(loop, &stream->socket);
}

bool stream_accept(struct stream *stream, uv_stream_t *listener, const struct tls_context *tls,
                   struct handshake_queue *handshakes, const struct stream_events *events)
{
    prepare(stream, listener->loop, tls, handshakes, events);
    struct sockaddr_storage peer;
    int peer_size = sizeof peer;
    if (uv_accept(listener, (uv_stream_t *)&stream->socket) != 0 ||
        uv_tcp_nodelay(&stream->socket, 1) != 0 ||
        uv_tcp_getpeername(&stream->socket, (struct sockaddr *)&peer, &peer_size) != 0 ||
        uv_ip_name((struct sockaddr *)&peer, stream->peer_address, INET6_ADDRSTRLEN) != 0)
        return false;
    stream_set_reading(stream, true);
    return true;
}

static void on_connected(uv_connect_t *request, int status)
{
    struct stream *stream = stream_of_socket(request->handle);
    g_free(request);
    if (!stream_is_open(stream))
        return;
    struct buffer hello = {0};
    if (status == 0)
        tls_session_begin(stream->tls, &hello);
    if (status == 0 && stream_send_records(stream, &hello))
        stream_set_reading(stream, true);
    else
        stream_break_for(stream, status);
}

bool stream_connect(struct stream *stream, uv_loop_t *loop, const struct sockaddr *address,
                    const struct tls_context *tls, struct handshake_queue *handshakes,
                    const struct stream_events *events)
{
    prepare(stream, loop, tls, handshakes, events);
    uv_ip_name(address, stream->peer_address, INET6_ADDRSTRLEN);
    uv_tcp_nodelay(&stream->socket, 1);
    uv_connect_t *request = g_new(uv_connect_t, 1);
    stream->failure = uv_tcp_connect(request, &stream->socket, address, on_connected);
    if (stream->failure != 0)
        g_free(request);
    return stream->failure == 0;
}

void stream_export_key(const struct stream *stream, const char *label, unsigned char *key,
                       size_t size)
{
    tls_session_export_key(stream->tls, label, key, size);
}

const char *stream_tls_failure(const struct stream *stream)
{
    return tls_session_failure(stream->tls);
}

struct slice stream_certified_name(const struct stream *stream)
{
    return stream->tls != NULL ? tls_session_certified_name(stream->tls) : (struct slice){0};
}

static void on_closed(uv_handle_t *socket)
{
    struct stream *stream = stream_of_socket(socket);
    tls_session_destroy(g_steal_pointer(&stream->tls));
    stream->events->closed(stream);
}

void stream_close(struct stream *stream)
{
    if (stream->queued_sends == 0) /* or what is cut short would look complete */
        stream_send_closing_notice(stream);
    link_remove(&stream->handshake_step.link);
    link_remove(&stream->batched_read.link);
    link_remove(&stream->batched_send.link);
    buffer_free(&stream->held);
    uv_close((uv_handle_t *)&stream->socket, on_closed);
}

bool stream_is_open(const struct stream *stream)
{
    return !uv_is_closing((const uv_handle_t *)&stream->socket);
}
