#include "net/stream_parts.h"

#include "net/tls_session.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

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
    setsockopt(stream_descriptor(stream), IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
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

    if (!stream_send_records(stream, &reply) || (is_established && outcome == TLS_FAILED)) {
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
    struct stream *stream = stream_of_socket(socket);
    bool is_put_off = is_shaking_hands(stream) || reads_in_batch(stream);
    *room = is_put_off ? uv_buf_init(NULL, 0) : stream->events->room(stream);
}

static void await_handshake_step(struct stream *stream)
{
    stream_set_reading(stream, false);
    handshake_queue_add(stream->handshakes, &stream->handshake_step, stream->peer_address);
}

void stream_break_for(struct stream *stream, int failure)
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
        stream_break_for(stream, (int)result);
}

static void run_handshake_step(struct handshake_step *step)
{
    struct stream *stream = CONTAINER_OF(step, struct stream, handshake_step);
    stream_set_reading(stream, true);
    uv_buf_t room = stream->events->room(stream);
    ssize_t size = recv(stream_descriptor(stream), room.base, room.len, 0);
    finish_read(stream, room.base, room.len, size >= 0 ? size : -errno);
}

static void begin_batched_read(struct socket_task *task, struct transfer *transfer)
{
    struct stream *stream = CONTAINER_OF(task, struct stream, batched_read);
    size_t wanted_bytes = stream->events->room(stream).len;
    transfer->descriptor = stream_descriptor(stream);
    transfer->size = MIN(transfer->size, wanted_bytes);
}

static void end_batched_read(struct socket_task *task, const struct transfer *transfer)
{
    finish_read(CONTAINER_OF(task, struct stream, batched_read), transfer->data, transfer->size,
                transfer->result);
}

static void on_read(uv_stream_t *socket, ssize_t result, const uv_buf_t *room)
{
    struct stream *stream = stream_of_socket(socket);
    if (result == UV_ENOBUFS && is_shaking_hands(stream))
        await_handshake_step(stream);
    else if (result == UV_ENOBUFS && reads_in_batch(stream))
        socket_batch_add(stream->batch, TRANSFER_IN, &stream->batched_read);
    else if (result == UV_EOF)
        end_input(stream);
    else /* libuv reports 0 when there was nothing to read */
        finish_read(stream, room->base, room->len, result != 0 ? result : -EAGAIN);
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

size_t stream_unread_bytes(const struct stream *stream)
{
    int in_kernel = 0;
    ioctl(stream_descriptor(stream), SIOCINQ, &in_kernel);
    return (size_t)in_kernel;
}

void stream_prepare_reading(struct stream *stream)
{
    stream->handshake_step.run = run_handshake_step;
    stream->batched_read =
        (struct socket_task){.begin = begin_batched_read, .end = end_batched_read};
}
