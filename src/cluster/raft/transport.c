#include "cluster/raft/transport.h"

#include <unistd.h>

struct dial {
    struct link link;
    uint64_t node;
    struct raft_uv_connect *request;
};

static struct raft_transport *transport_of(struct raft_uv_transport *plain)
{
    return CONTAINER_OF(plain, struct raft_transport, plain);
}

/* libraft closes the result, and frees it with raft_free. */
static uv_stream_t *open_stream(const struct raft_transport *transport, int socket)
{
    uv_pipe_t *pipe = raft_malloc(sizeof *pipe);
    ASSERT(pipe != NULL);
    uv_pipe_init(transport->loop, pipe, false);
    int status = uv_pipe_open(pipe, socket);
    ASSERT(status == 0);
    return (uv_stream_t *)pipe;
}

static void finish(struct dial *dial, uv_stream_t *stream, int status)
{
    struct raft_uv_connect *request = dial->request;
    link_remove(&dial->link);
    g_free(dial);
    request->cb(request, stream, status);
}

static int on_init(G_GNUC_UNUSED struct raft_uv_transport *plain, G_GNUC_UNUSED raft_id id,
                   G_GNUC_UNUSED const char *address)
{
    return 0;
}

static int on_listen(struct raft_uv_transport *plain, raft_uv_accept_cb accepted)
{
    transport_of(plain)->accepted = accepted;
    return 0;
}

static int on_connect(struct raft_uv_transport *plain, struct raft_uv_connect *request, raft_id id,
                      G_GNUC_UNUSED const char *address, raft_uv_connect_cb connected)
{
    struct raft_transport *transport = transport_of(plain);
    struct dial *dial = g_new(struct dial, 1);
    *dial = (struct dial){.node = id, .request = request};
    request->cb = connected;
    list_append(&transport->dials, &dial->link);
    mailbox_post(transport->to_node, (struct letter){.kind = LETTER_DIAL, .node = id});
    return 0;
}

static void on_close(struct raft_uv_transport *plain, raft_uv_transport_close_cb closed)
{
    struct raft_transport *transport = transport_of(plain);
    transport->accepted = NULL;
    for (struct link *first; (first = list_pop(&transport->dials)) != NULL;)
        finish(CONTAINER_OF(first, struct dial, link), NULL, RAFT_CANCELED);
    closed(plain);
}

void raft_transport_init(struct raft_transport *transport, uv_loop_t *loop, struct mailbox *to_node)
{
    *transport = (struct raft_transport){.loop = loop, .to_node = to_node};
    transport->plain = (struct raft_uv_transport){
        .version = 1,
        .init = on_init,
        .listen = on_listen,
        .connect = on_connect,
        .close = on_close,
    };
    list_init(&transport->dials);
}

void raft_transport_accept(struct raft_transport *transport, uint64_t node, int socket)
{
    if (transport->accepted != NULL)
        transport->accepted(&transport->plain, node, "", open_stream(transport, socket));
    else
        close(socket);
}

void raft_transport_finish_dial(struct raft_transport *transport, uint64_t node, int socket)
{
    LIST_FOR_EACH_OF (struct dial, link, dial, &transport->dials) {
        if (dial->node != node)
            continue;
        if (socket >= 0)
            finish(dial, open_stream(transport, socket), 0);
        else
            finish(dial, NULL, RAFT_NOCONNECTION);
        return;
    }
    if (socket >= 0)
        close(socket);
}
