/* stream.h: the bytes of one connection. Protocols reach their sockets only through this,
 * and see the same bytes with TLS as without. No event runs inside a call. */
#pragma once

#include "base/buffer.h"
#include "net/handshake_queue.h"
#include "net/socket_batch.h"
#include "net/tls_context.h"

#include <uv.h>

struct stream;

struct stream_events {
    uv_buf_t (*room)(struct stream *stream); /* for one read; streams may share it */
    void (*received)(struct stream *stream, struct slice bytes);
    void (*ended)(struct stream *stream);   /* the peer will send no more, but may still read */
    void (*drained)(struct stream *stream); /* all that was queued has been sent */
    void (*broken)(struct stream *stream);  /* the owner should close it */
    void (*closed)(struct stream *stream);  /* the last event; the owner may free it */

    /* After STREAM_HELD: the kernel had no room for it all, so the rest is now queued. */
    void (*stalled)(struct stream *stream);

    /* With TLS, this comes before `received`, and nothing may be sent until then. After a failure
     * the stream tells the peer, and drops its input until it has `ended`. */
    void (*handshake_ended)(struct stream *stream, const struct error *failure);

    /* What a peer is told, in the clear, if it should speak TLS and does not. */
    const char *tls_advice;

    const char *tls_protocol; /* chosen by ALPN if a client offers it; NULL for none */
};

struct stream {
    uv_tcp_t socket;
    const struct stream_events *events;
    struct tls_session *tls; /* NULL for none */
    struct handshake_queue *handshakes;
    struct handshake_step handshake_step;
    struct socket_batch *batch; /* NULL for none; the owner may set it at any time */
    struct socket_task batched_read;
    struct socket_task batched_send;
    struct buffer held;      /* for `batched_send` */
    uint64_t received_bytes; /* from the wire */
    uint32_t queued_sends;   /* what is held counts as one */
    int failure;             /* libuv's code for why it could not connect or read, or 0 */
    bool is_ending;          /* we will send no more */
    bool is_reading;
    bool has_ended;
    bool is_flooded; /* the last read filled its room */
    char peer_address[INET6_ADDRSTRLEN];
};

/* Takes the connection that waits at `listener`, and starts reading. Even after a failure, the
 * stream must be closed. `tls` is NULL for a plain stream, which does not use `handshakes`. */
bool stream_accept(struct stream *stream, uv_stream_t *listener, const struct tls_context *tls,
                   struct handshake_queue *handshakes, const struct stream_events *events);

/* Connects to `address` and begins a TLS handshake. If that cannot be done, it returns false or
 * `broken` follows. Either way the stream must be closed. */
bool stream_connect(struct stream *stream, uv_loop_t *loop, const struct sockaddr *address,
                    const struct tls_context *tls, struct handshake_queue *handshakes,
                    const struct stream_events *events);

/* These two are for a stream with TLS: see tls_session.h. */
void stream_export_key(const struct stream *stream, const char *label, unsigned char *key,
                       size_t size);
const char *stream_tls_failure(const struct stream *stream);

/* The common name of the peer's verified certificate, or empty. It lasts as long as the stream. */
struct slice stream_certified_name(const struct stream *stream);

void stream_set_reading(struct stream *stream, bool reading);

enum stream_outcome {
    STREAM_SENT,
    STREAM_QUEUED, /* `drained` or `broken` will follow, unless the stream is closed first */
    STREAM_HELD,   /* the same, and in this turn unless `stalled` comes first */
    STREAM_FAILED,
};

/* Sends `head` and then `body`, in one system call if the kernel has room. Either way `body` is
 * left empty, and `head` need not last. */
enum stream_outcome stream_send(struct stream *stream, struct slice head, struct buffer *body);

/* Like stream_send, but a small send is held for the stream's batch. */
enum stream_outcome stream_send_soon(struct stream *stream, struct slice head, struct buffer *body);

/* Like stream_send, but never STREAM_SENT: even if the kernel has room, `drained` comes on a later
 * turn. So a sender that waits for it cannot keep the loop to itself. */
enum stream_outcome stream_queue(struct stream *stream, struct slice head, struct buffer *body);

/* What the peer has yet to receive, the kernel's part included. */
uint64_t stream_unsent_bytes(const struct stream *stream);

/* The part of that which the kernel has not been given yet. It costs no system call. */
size_t stream_queued_bytes(const struct stream *stream);

/* What has arrived and waits to be read. */
size_t stream_unread_bytes(const struct stream *stream);

/* Tells the peer that no more is coming, once what is queued has gone. Later input is dropped. */
void stream_end(struct stream *stream);

/* Drops what is queued. Only `closed` follows. */
void stream_close(struct stream *stream);

bool stream_is_open(const struct stream *stream);
