#include "cluster/link/relay.h"

#include "cluster/link/state.h"

#include <sys/socket.h>

/* In each direction. Past it, the relay stops reading until all has been passed on. */
#define MAX_HELD_BYTES (256 * KIB)

struct relay {
    uv_pipe_t pipe;
    struct connection *connection; /* not to be used once the pipe is closing */
};

struct relay_write {
    uv_write_t request;
    char bytes[];
};

static uv_stream_t *pipe_of(struct relay *relay)
{
    return (uv_stream_t *)&relay->pipe;
}

static void on_closed(uv_handle_t *pipe)
{
    g_free(pipe->data);
}

static void stop(struct relay *relay)
{
    connection_close(relay->connection);
    uv_close((uv_handle_t *)&relay->pipe, on_closed);
}

static void on_allocate(uv_handle_t *pipe, G_GNUC_UNUSED size_t suggested_size, uv_buf_t *room)
{
    const struct relay *relay = pipe->data;
    *room = uv_buf_init(relay->connection->links->room, LINKS_READ_BYTES);
}

static void on_read(uv_stream_t *pipe, ssize_t size, const uv_buf_t *room)
{
    struct relay *relay = pipe->data;
    if (size < 0) {
        stop(relay);
    } else if (size > 0) {
        connection_send(relay->connection, FRAMING_CONTENT, slice_of(room->base, (size_t)size),
                        SLICE(""));
        if (connection_backlog_bytes(relay->connection) >= MAX_HELD_BYTES)
            uv_read_stop(pipe);
    }
}

/* Does nothing if it reads already. */
static void read_pipe(void *owner)
{
    uv_read_start(pipe_of(owner), on_allocate, on_read);
}

static void on_written(uv_write_t *request, int status)
{
    uv_stream_t *pipe = request->handle;
    struct relay *relay = pipe->data;
    g_free(CONTAINER_OF(request, struct relay_write, request));
    if (uv_is_closing((uv_handle_t *)pipe))
        return;
    if (status != 0)
        stop(relay);
    else if (uv_stream_get_write_queue_size(pipe) == 0)
        connection_set_reading(relay->connection, true);
}

static void on_frame(void *owner, struct framing_frame frame)
{
    struct relay *relay = owner;
    if (frame.kind != FRAMING_CONTENT)
        return;
    struct relay_write *write = g_malloc(sizeof *write + frame.body.size);
    memcpy(write->bytes, frame.body.data, frame.body.size);
    uv_buf_t piece = {.base = write->bytes, .len = frame.body.size};
    if (uv_write(&write->request, pipe_of(relay), &piece, 1, on_written) != 0) {
        g_free(write);
        stop(relay);
    } else if (uv_stream_get_write_queue_size(pipe_of(relay)) >= MAX_HELD_BYTES) {
        connection_set_reading(relay->connection, false);
    }
}

static void on_lost(void *owner, G_GNUC_UNUSED const struct error *cause)
{
    stop(owner);
}

int relay_start(struct connection *connection)
{
    static const struct connection_events events = {
        .received = on_frame,
        .emptied = read_pipe,
        .lost = on_lost,
    };
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        connection_close(connection);
        return -1;
    }
    struct relay *relay = g_new0(struct relay, 1);
    relay->connection = connection;
    relay->pipe.data = relay;
    bool is_open = uv_pipe_init(connection->links->options.loop, &relay->pipe, 0) == 0 &&
                   uv_pipe_open(&relay->pipe, ends[0]) == 0;
    ASSERT(is_open);
    connection_adopt(connection, &events, relay);
    read_pipe(relay);
    return ends[1];
}
