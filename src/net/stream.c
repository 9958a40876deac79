#include "net/stream.h"

#include "base/list.h"
#include "net/tls_session.h"

#include <errno.h>
#include <glib.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

/* Copying more than this would cost about as much as the system call that it saves. */
#define MAX_HELD_BYTES (16 * KIB)

enum {
    KEPT_ROOM_BYTES = 256, /* enough for an answer without a body */

    /* A peer that keeps asking TLS itself for replies, and reads none, is cut off. */
    MAX_QUEUED_SENDS = 16,
};

/* What the kernel had no room for. */
struct queued_send {
    uv_write_t write;
    struct buffer head;
    struct buffer body;
};

static struct stream *stream_of(void *socket)
{
    return CONTAINER_OF(socket, struct stream, socket);
}

static int descriptor_of(const struct stream *stream)
{
    int descriptor = -1;
    uv_fileno((const uv_handle_t *)&stream->socket, &descriptor);
    return descriptor;
}

static uv_buf_t piece_of(struct slice bytes)
{
    return (uv_buf_t){.base = (char *)bytes.data, .len = bytes.size};
}

static void free_send(struct queued_send *send)
{
    buffer_free(&send->head);
    buffer_free(&send->body);
    g_free(send);
}

static void finish_send(struct stream *stream, bool is_sent)
{
    stream->queued_sends--;
    if (!stream_is_open(stream))
        return;
    if (!is_sent)
        stream->events->broken(stream);
    else if (stream->queued_sends == 0 && stream->is_ending)
        shutdown(descriptor_of(stream), SHUT_WR);
    else if (stream->queued_sends == 0)
        stream->events->drained(stream);
}

static void on_written(uv_write_t *write, int status)
{
    struct stream *stream = stream_of(write->handle);
    free_send(CONTAINER_OF(write, struct queued_send, write));
    finish_send(stream, status == 0);
}

static enum stream_outcome hold(struct stream *stream, struct slice head, struct buffer *body)
{
    buffer_reserve(&stream->held, head.size + body->size);
    buffer_append(&stream->held, head);
    buffer_append(&stream->held, buffer_slice(body));
    buffer_free(body);
    return STREAM_HELD;
}

static enum stream_outcome queue_rest(struct stream *stream, struct slice head, struct buffer *body,
                                      size_t sent_bytes)
{
    if (stream->held.size > 0)
        return hold(stream, head, body);
    size_t sent_of_head = MIN(sent_bytes, head.size);
    struct queued_send *send = g_new0(struct queued_send, 1);
    buffer_append(&send->head, slice_after(head, sent_of_head));
    send->body = buffer_take(body);

    uv_buf_t pieces[] = {
        piece_of(buffer_slice(&send->head)),
        piece_of(slice_after(buffer_slice(&send->body), sent_bytes - sent_of_head)),
    };
    unsigned count = pieces[1].len > 0 ? 2 : 1;
    if (uv_write(&send->write, (uv_stream_t *)&stream->socket, pieces, count, on_written) != 0) {
        free_send(send);
        return STREAM_FAILED;
    }
    stream->queued_sends++;
    return STREAM_QUEUED;
}

static enum stream_outcome send_bytes(struct stream *stream, struct slice head, struct buffer *body)
{
    if (stream->held.size > 0)
        return hold(stream, head, body);
    uv_buf_t pieces[] = {piece_of(head), piece_of(buffer_slice(body))};
    int result = UV_EBADF;
    if (stream_is_open(stream))
        result = uv_try_write((uv_stream_t *)&stream->socket, pieces, body->size > 0 ? 2 : 1);

    size_t sent_bytes = (size_t)MAX(result, 0);
    bool failed = result < 0 && result != UV_EAGAIN;
    if (!failed && sent_bytes < head.size + body->size)
        return queue_rest(stream, head, body, sent_bytes);
    buffer_free(body);
    return failed ? STREAM_FAILED : STREAM_SENT;
}

/* Leaves in `head` and `body` what goes on the wire. False if nothing can. */
static bool encode(struct stream *stream, struct slice *head, struct buffer *body)
{
    bool can_send = stream_is_open(stream);
    if (can_send && stream->tls != NULL) {
        struct buffer content = buffer_take(body);
        can_send = tls_session_send(stream->tls, *head, buffer_slice(&content), body);
        *head = SLICE("");
        buffer_free(&content);
    }
    if (!can_send)
        buffer_free(body);
    return can_send;
}

enum stream_outcome stream_send(struct stream *stream, struct slice head, struct buffer *body)
{
    return encode(stream, &head, body) ? send_bytes(stream, head, body) : STREAM_FAILED;
}

static void begin_batched_send(struct socket_task *task, struct transfer *transfer)
{
    struct stream *stream = CONTAINER_OF(task, struct stream, batched_send);
    transfer->descriptor = descriptor_of(stream);
    transfer->data = stream->held.data;
    transfer->size = stream->held.size;
}

static void end_batched_send(struct socket_task *task, const struct transfer *transfer)
{
    struct stream *stream = CONTAINER_OF(task, struct stream, batched_send);
    size_t sent_bytes = (size_t)MAX(transfer->result, 0);
    bool failed = transfer->result < 0 && transfer->result != -EAGAIN;
    if (failed || sent_bytes == stream->held.size) {
        buffer_recycle(&stream->held, KEPT_ROOM_BYTES);
        finish_send(stream, !failed);
        return;
    }
    struct buffer bytes = buffer_take(&stream->held);
    stream->queued_sends--;
    if (queue_rest(stream, SLICE(""), &bytes, sent_bytes) == STREAM_QUEUED)
        stream->events->stalled(stream);
    else
        stream->events->broken(stream);
}

enum stream_outcome stream_send_soon(struct stream *stream, struct slice head, struct buffer *body)
{
    if (!encode(stream, &head, body))
        return STREAM_FAILED;
    if (stream->batch == NULL || stream->queued_sends > 0 ||
        head.size + body->size > MAX_HELD_BYTES)
        return send_bytes(stream, head, body);
    stream->queued_sends++;
    socket_batch_add(stream->batch, TRANSFER_OUT, &stream->batched_send);
    return hold(stream, head, body);
}

enum stream_outcome stream_queue(struct stream *stream, struct slice head, struct buffer *body)
{
    return encode(stream, &head, body) ? queue_rest(stream, head, body, 0) : STREAM_FAILED;
}

/* Sends, and frees, what TLS itself has to say. */
static bool send_records(struct stream *stream, struct buffer *records)
{
    bool is_sent = records->size == 0 || (stream->queued_sends < MAX_QUEUED_SENDS &&
                                          send_bytes(stream, SLICE(""), records) != STREAM_FAILED);
    buffer_free(records);
    return is_sent;
}

static void send_closing_notice(struct stream *stream)
{
    struct buffer notice = {0};
    if (stream->tls != NULL)
        tls_session_end(stream->tls, &notice);
    send_records(stream, &notice);
}

static void end_input(struct stream *stream)
{
    stream_set_reading(stream, false);
    stream->has_ended = true;
    stream->events->ended(stream);
}

/* In TLS 1.3 the client has the last word. With Nagle's algorithm on, it holds its first request
 * back until that is acknowledged, which the kernel would put off for 40 ms. */
static void finish_handshake(struct stream *stream)
{
    setsockopt(descriptor_of(stream), IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
    stream->events->handshake_ended(stream, NULL);
}

/* All that a read completes is handed over at once, so none is stranded if reading then stops. */
static void receive_records(struct stream *stream, struct slice input)
{
    bool was_established = tls_session_is_established(stream->tls);
    struct buffer content = {0};
    struct buffer reply = {0};
    struct error error;
    enum tls_outcome outcome = tls_session_receive(stream->tls, input, &content, &reply, &error);
    bool is_established = tls_session_is_established(stream->tls);
    if (outcome == TLS_ABSENT)
        buffer_append(&reply, slice_of_string(stream->events->tls_advice));

    if (!send_records(stream, &reply) || (is_established && outcome == TLS_FAILED)) {
        stream->events->broken(stream);
    } else if (is_established) {
        if (!was_established)
            finish_handshake(stream);
        if (content.size > 0 && stream_is_open(stream))
            stream->events->received(stream, buffer_slice(&content));
        if (outcome == TLS_ENDED && stream_is_open(stream))
            end_input(stream);
    } else if (outcome != TLS_OPEN) {
        stream_end(stream);
        stream->events->handshake_ended(stream, &error);
    }
    buffer_free(&content);
}

static void receive(struct stream *stream, struct slice input)
{
    stream->received_bytes += input.size;
    if (stream->is_ending)
        return;
    if (stream->tls != NULL)
        receive_records(stream, input);
    else
        stream->events->received(stream, input);
}

static bool is_shaking_hands(const struct stream *stream)
{
    return stream->tls != NULL && !tls_session_is_established(stream->tls) && !stream->is_ending;
}

/* A batch reads once a turn, which is too little for a large body. */
static bool reads_in_batch(const struct stream *stream)
{
    return stream->batch != NULL && !stream->is_flooded;
}

/* Input for a handshake or a batch stays with the kernel until its turn. Given no room, libuv reads
 * nothing and reports UV_ENOBUFS. */
static void on_allocate(uv_handle_t *socket, size_t suggested_size, uv_buf_t *room)
{
    (void)suggested_size;
    struct stream *stream = stream_of(socket);
    bool is_put_off = is_shaking_hands(stream) || reads_in_batch(stream);
    *room = is_put_off ? uv_buf_init(NULL, 0) : stream->events->room(stream);
}

static void await_handshake_step(struct stream *stream)
{
    stream_set_reading(stream, false);
    handshake_queue_add(stream->handshakes, &stream->handshake_step, stream->peer_address);
}

static void break_for(struct stream *stream, int failure)
{
    stream->failure = failure;
    stream->events->broken(stream);
}

/* `result` is that of a read, or the negated errno value, which is also libuv's code. */
static void finish_read(struct stream *stream, const char *room, size_t room_bytes, ssize_t result)
{
    stream->is_flooded = result == (ssize_t)room_bytes;
    if (result > 0)
        receive(stream, slice_of(room, (size_t)result));
    else if (result == 0)
        end_input(stream);
    else if (result != -EAGAIN && result != -EINTR)
        break_for(stream, (int)result);
}

static void run_handshake_step(struct handshake_step *step)
{
    struct stream *stream = CONTAINER_OF(step, struct stream, handshake_step);
    stream_set_reading(stream, true);
    uv_buf_t room = stream->events->room(stream);
    ssize_t size = recv(descriptor_of(stream), room.base, room.len, 0);
    finish_read(stream, room.base, room.len, size >= 0 ? size : -errno);
}

static void begin_batched_read(struct socket_task *task, struct transfer *transfer)
{
    struct stream *stream = CONTAINER_OF(task, struct stream, batched_read);
    size_t wanted_bytes = stream->events->room(stream).len;
    transfer->descriptor = descriptor_of(stream);
    transfer->size = MIN(transfer->size, wanted_bytes);
}

static void end_batched_read(struct socket_task *task, const struct transfer *transfer)
{
    finish_read(CONTAINER_OF(task, struct stream, batched_read), transfer->data, transfer->size,
                transfer->result);
}

static void on_read(uv_stream_t *socket, ssize_t result, const uv_buf_t *room)
{
    struct stream *stream = stream_of(socket);
    if (result == UV_ENOBUFS && is_shaking_hands(stream))
        await_handshake_step(stream);
    else if (result == UV_ENOBUFS && reads_in_batch(stream))
        socket_batch_add(stream->batch, TRANSFER_IN, &stream->batched_read);
    else if (result == UV_EOF)
        end_input(stream);
    else /* libuv reports 0 when there was nothing to read */
        finish_read(stream, room->base, room->len, result != 0 ? result : -EAGAIN);
}

static void prepare(struct stream *stream, uv_loop_t *loop, const struct tls_context *tls,
                    struct handshake_queue *handshakes, const struct stream_events *events)
{
    *stream = (struct stream){
        .events = events,
        .tls = tls != NULL ? tls_session_create(tls, events->tls_protocol) : NULL,
        .handshakes = handshakes,
        .handshake_step.run = run_handshake_step,
        .batched_read = {.begin = begin_batched_read, .end = end_batched_read},
        .batched_send = {.begin = begin_batched_send, .end = end_batched_send},
    };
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
    struct stream *stream = stream_of(request->handle);
    g_free(request);
    if (!stream_is_open(stream))
        return;
    struct buffer hello = {0};
    if (status == 0)
        tls_session_begin(stream->tls, &hello);
    if (status == 0 && send_records(stream, &hello))
        stream_set_reading(stream, true);
    else
        break_for(stream, status);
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

void stream_set_reading(struct stream *stream, bool reading)
{
    if (reading == stream->is_reading || stream->has_ended || !stream_is_open(stream))
        return;
    stream->is_reading = reading;
    if (reading)
        uv_read_start((uv_stream_t *)&stream->socket, on_allocate, on_read);
    else
        uv_read_stop((uv_stream_t *)&stream->socket);
}

uint64_t stream_unsent_bytes(const struct stream *stream)
{
    int in_kernel = 0;
    ioctl(descriptor_of(stream), SIOCOUTQ, &in_kernel);
    return (uint64_t)in_kernel + stream_queued_bytes(stream);
}

size_t stream_queued_bytes(const struct stream *stream)
{
    return stream->held.size + uv_stream_get_write_queue_size((const uv_stream_t *)&stream->socket);
}

size_t stream_unread_bytes(const struct stream *stream)
{
    int in_kernel = 0;
    ioctl(descriptor_of(stream), SIOCINQ, &in_kernel);
    return (size_t)in_kernel;
}

void stream_end(struct stream *stream)
{
    send_closing_notice(stream);
    stream->is_ending = true;
    if (stream->queued_sends == 0)
        shutdown(descriptor_of(stream), SHUT_WR);
}

static void on_closed(uv_handle_t *socket)
{
    struct stream *stream = stream_of(socket);
    tls_session_destroy(g_steal_pointer(&stream->tls));
    stream->events->closed(stream);
}

void stream_close(struct stream *stream)
{
    if (stream->queued_sends == 0) /* or what is cut short would look complete */
        send_closing_notice(stream);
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
