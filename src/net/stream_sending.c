#include "net/stream_parts.h"

#include "net/tls_session.h"

#include <errno.h>
#include <glib.h>
#include <linux/sockios.h>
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
        shutdown(stream_descriptor(stream), SHUT_WR);
    else if (stream->queued_sends == 0)
        stream->events->drained(stream);
}

static void on_written(uv_write_t *write, int status)
{
    struct stream *stream = stream_of_socket(write->handle);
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
    transfer->descriptor = stream_descriptor(stream);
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

bool stream_send_records(struct stream *stream, struct buffer *records)
{
    bool is_sent = records->size == 0 || (stream->queued_sends < MAX_QUEUED_SENDS &&
                                          send_bytes(stream, SLICE(""), records) != STREAM_FAILED);
    buffer_free(records);
    return is_sent;
}

void stream_send_closing_notice(struct stream *stream)
{
    struct buffer notice = {0};
    if (stream->tls != NULL)
        tls_session_end(stream->tls, &notice);
    stream_send_records(stream, &notice);
}

uint64_t stream_unsent_bytes(const struct stream *stream)
{
    int in_kernel = 0;
    ioctl(stream_descriptor(stream), SIOCOUTQ, &in_kernel);
    return (uint64_t)in_kernel + stream_queued_bytes(stream);
}

size_t stream_queued_bytes(const struct stream *stream)
{
    return stream->held.size + uv_stream_get_write_queue_size((const uv_stream_t *)&stream->socket);
}

void stream_end(struct stream *stream)
{
    stream_send_closing_notice(stream);
    stream->is_ending = true;
    if (stream->queued_sends == 0)
        shutdown(stream_descriptor(stream), SHUT_WR);
}

void stream_prepare_sending(struct stream *stream)
{
    stream->batched_send =
        (struct socket_task){.begin = begin_batched_send, .end = end_batched_send};
}
