#include "cluster/link/connection.h"

#include "cluster/link/introduction.h"
#include "cluster/link/state.h"

#define PING_INTERVAL_MS (PEERS_SILENCE_MS / 6)

/* More than this is encrypted over several turns, so that a backlog cannot hold up the loop. */
#define MAX_WRITE_BYTES MIB

#define MAX_IDLE_BUFFER_BYTES (16 * KIB)

static struct connection *connection_of(struct stream *stream)
{
    return CONTAINER_OF(stream, struct connection, stream);
}

static bool is_usable(const struct connection *connection)
{
    return connection->doom == NULL && stream_is_open(&connection->stream);
}

static void fail_because(struct connection *connection, const char *cause)
{
    struct error error;
    error_set(&error, ERROR_UNAVAILABLE, "%s", cause);
    connection_fail(connection, &error);
}

static size_t unwritten_bytes(const struct connection *connection)
{
    return connection->filling.size + connection->leaving.size - connection->left_bytes;
}

/* False if the socket has failed. Whatever is left goes on at `drained`. */
static bool write_some(struct connection *connection)
{
    if (connection->stream.queued_sends > 0 || unwritten_bytes(connection) == 0)
        return true;
    if (connection->leaving.size == 0) {
        struct buffer spare = connection->leaving;
        connection->leaving = connection->filling;
        connection->filling = spare;
    }
    struct slice piece = slice_after(buffer_slice(&connection->leaving), connection->left_bytes);
    piece.size = MIN(piece.size, MAX_WRITE_BYTES);
    connection->left_bytes += piece.size;
    if (connection->left_bytes == connection->leaving.size)
        connection->left_bytes = connection->leaving.size = 0;
    connection->links->sent_bytes_total += piece.size;
    connection->spoke_at_ms = links_awake_ms(connection->links);

    struct buffer nothing = {0};
    if (unwritten_bytes(connection) > 0)
        return stream_queue(&connection->stream, piece, &nothing) != STREAM_FAILED;
    return stream_send(&connection->stream, piece, &nothing) != STREAM_FAILED;
}

static void flush(struct timer *timer)
{
    struct connection *connection = CONTAINER_OF(timer, struct connection, flusher);
    if (connection->doom != NULL)
        fail_because(connection, connection->doom);
    else if (!write_some(connection))
        fail_because(connection, "the connection broke");
    else if (connection_backlog_bytes(connection) == 0 && connection->events != NULL &&
             connection->events->emptied != NULL)
        connection->events->emptied(connection->owner);
}

static void flush_this_turn(struct connection *connection)
{
    if (!timer_is_running(&connection->flusher))
        timer_start_this_turn(connection->links->options.runtime, &connection->flusher, TURN_SEND);
}

static uv_buf_t room_for(struct stream *stream)
{
    struct connection *connection = connection_of(stream);
    size_t size = connection->is_proven ? LINKS_READ_BYTES : introduction_room_bytes(connection);
    return uv_buf_init(connection->links->room, (unsigned)size);
}

static void on_received(struct stream *stream, struct slice bytes)
{
    struct connection *connection = connection_of(stream);
    if (!connection->is_proven)
        introduction_receive(connection, &bytes);
    if (!connection->is_proven)
        return;
    connection->heard_at_ms = links_awake_ms(connection->links);
    connection->links->received_bytes_total += bytes.size;

    while (bytes.size > 0 && is_usable(connection)) {
        struct framing_frame frame;
        enum framing_outcome outcome = framing_take(&bytes, &connection->partial, &frame);
        if (outcome == FRAMING_TOO_LARGE)
            fail_because(connection, "it declared a frame that is too large");
        else if (outcome == FRAMING_WHOLE && frame.kind != FRAMING_PING)
            connection->events->received(connection->owner, frame);
    }
}

static void on_broken(struct stream *stream)
{
    struct connection *connection = connection_of(stream);
    if (!connection->is_proven)
        introduction_note_break(connection);
    fail_because(connection,
                 stream->failure != 0 ? uv_strerror(stream->failure) : "it closed the connection");
}

static void on_drained(struct stream *stream)
{
    flush_this_turn(connection_of(stream));
}

static void on_closed(struct stream *stream)
{
    g_autofree struct connection *connection = connection_of(stream);
    link_remove(&connection->among_all);
    buffer_free(&connection->partial);
    buffer_free(&connection->filling);
    buffer_free(&connection->leaving);
    links_release(connection->links);
}

static void on_handshake_ended(struct stream *stream, const struct error *failure)
{
    introduction_follow_handshake(connection_of(stream), failure);
}

static const struct stream_events stream_events = {
    .room = room_for,
    .received = on_received,
    .ended = on_broken,
    .drained = on_drained,
    .broken = on_broken,
    .closed = on_closed,
    .handshake_ended = on_handshake_ended,
    .tls_advice = "This is Dray's cluster port, which is only for other nodes.\n",
};

static struct connection *create_connection(struct links *links)
{
    struct connection *connection = g_new0(struct connection, 1);
    connection->links = links;
    connection->allowed_bytes = INTRODUCTION_MAX_HANDSHAKE_BYTES;
    connection->heard_at_ms = connection->spoke_at_ms = links_awake_ms(links);
    connection->flusher.fire = flush;
    list_append(&links->connections, &connection->among_all);
    links->open_handles++;
    return connection;
}

struct connection *connection_accept(struct links *links, uv_stream_t *listener)
{
    struct connection *connection = create_connection(links);
    if (stream_accept(&connection->stream, listener, links->tls, &links->handshakes,
                      &stream_events))
        return connection;
    connection_close(connection);
    return NULL;
}

struct connection *connection_dial(struct links *links, const struct sockaddr *address,
                                   enum purpose purpose, uint64_t node)
{
    struct connection *connection = create_connection(links);
    connection->is_dialled = true;
    connection->ours = (struct greeting){.purpose = purpose, .meant_node = node};
    if (!stream_connect(&connection->stream, links->options.loop, address, links->tls,
                        &links->handshakes, &stream_events))
        connection_doom(connection, uv_strerror(connection->stream.failure));
    return connection;
}

bool connection_serves(const struct connection *connection, enum purpose purpose, uint64_t node)
{
    if (connection->is_dialled)
        return connection->ours.purpose == purpose && connection->ours.meant_node == node;
    return connection->is_proven && connection->theirs.purpose == purpose &&
           connection->theirs.node == node;
}

void connection_adopt(struct connection *connection, const struct connection_events *events,
                      void *owner)
{
    connection->events = events;
    connection->owner = owner;
}

void connection_send(struct connection *connection, unsigned kind, struct slice head,
                     struct slice body)
{
    if (connection_backlog_bytes(connection) + head.size + body.size > CONNECTION_MAX_BACKLOG_BYTES)
        connection_doom(connection, "it has fallen too far behind in reading");
    if (!is_usable(connection))
        return;
    framing_append(&connection->filling, kind, head, body);
    flush_this_turn(connection);
}

uint64_t connection_backlog_bytes(const struct connection *connection)
{
    return unwritten_bytes(connection) + stream_queued_bytes(&connection->stream);
}

void connection_set_reading(struct connection *connection, bool reading)
{
    if (reading && !connection->stream.is_reading)
        connection->heard_at_ms = links_awake_ms(connection->links);
    stream_set_reading(&connection->stream, reading);
}

static void shrink_if_idle(struct buffer *buffer)
{
    if (buffer->size == 0 && buffer->capacity > MAX_IDLE_BUFFER_BYTES)
        buffer_free(buffer);
}

void connection_tick(struct connection *connection)
{
    if (!is_usable(connection))
        return;
    uint64_t now_ms = links_awake_ms(connection->links);
    uint64_t silence_ms = now_ms - connection->heard_at_ms;
    if (!connection->is_proven) {
        if (silence_ms >= INTRODUCTION_TIMEOUT_MS)
            introduction_give_up(connection, "it did not answer in time");
        return;
    }
    shrink_if_idle(&connection->partial);
    shrink_if_idle(&connection->filling);
    shrink_if_idle(&connection->leaving);
    if (silence_ms >= PEERS_SILENCE_MS && connection->stream.is_reading &&
        stream_unread_bytes(&connection->stream) == 0)
        fail_because(connection, "it has gone silent");
    else if (now_ms - connection->spoke_at_ms >= PING_INTERVAL_MS &&
             connection_backlog_bytes(connection) == 0)
        connection_send(connection, FRAMING_PING, SLICE(""), SLICE(""));
}

void connection_close(struct connection *connection)
{
    if (!stream_is_open(&connection->stream))
        return;
    write_some(connection); /* this turn's frames get their chance */
    timer_stop(connection->links->options.runtime, &connection->flusher);
    door_release(&connection->links->door, connection);
    stream_close(&connection->stream);
}

void connection_fail(struct connection *connection, const struct error *cause)
{
    if (!stream_is_open(&connection->stream))
        return;
    connection_close(connection);
    if (connection->events != NULL)
        connection->events->lost(connection->owner, cause);
}

void connection_doom(struct connection *connection, const char *cause)
{
    if (!is_usable(connection))
        return;
    connection->doom = cause;
    flush_this_turn(connection);
}
