#include "cluster/link/raft_streams.h"

#include "cluster/link/dial.h"
#include "cluster/link/introduction.h"
#include "cluster/link/relay.h"
#include "cluster/link/state.h"

struct wanted_stream {
    struct links *links;
    void (*done)(void *context, int socket);
    void *context;
};

void raft_streams_accept(struct connection *connection)
{
    const struct links_options *options = &connection->links->options;
    int socket = relay_start(connection);
    if (socket >= 0)
        options->raft_accepted(options->context, connection->theirs.node, socket);
}

static void on_called_back(G_GNUC_UNUSED void *context, struct connection *connection,
                           G_GNUC_UNUSED const struct error *failure)
{
    if (connection != NULL)
        raft_streams_accept(connection);
}

void raft_streams_call_back(struct neighbour *neighbour)
{
    struct dial_request request = {
        .address = neighbour->address,
        .purpose = PURPOSE_RAFT_BACK,
        .node = neighbour->node,
        .timeout_ms = NEVER,
        .done = on_called_back,
    };
    if (neighbour->address != NULL)
        dial_start(neighbour->links, &request);
}

void raft_streams_accept_call_back(struct connection *connection)
{
    struct dial *dial = dial_find_waiting(connection->links, connection->theirs.node);
    if (dial != NULL)
        dial_finish(dial, connection);
    else
        connection_close(connection);
}

void raft_streams_end(struct links *links, uint64_t node)
{
    LIST_FOR_EACH_OF (struct connection, among_all, connection, &links->connections) {
        if (connection_serves(connection, PURPOSE_RAFT, node) ||
            connection_serves(connection, PURPOSE_RAFT_BACK, node))
            connection_doom(connection, "its link is down");
    }
}

static void on_dialled(void *context, struct connection *connection,
                       G_GNUC_UNUSED const struct error *failure)
{
    g_autofree struct wanted_stream *wanted = context;
    if (!wanted->links->is_closed)
        wanted->done(wanted->context, connection != NULL ? relay_start(connection) : -1);
}

void links_dial_raft(struct links *links, uint64_t node, void (*done)(void *context, int socket),
                     void *context)
{
    struct wanted_stream *wanted = g_new(struct wanted_stream, 1);
    *wanted = (struct wanted_stream){links, done, context};

    /* With no way to the node, this is a wait that ends at once. */
    struct dial_request request = {
        .purpose = PURPOSE_RAFT,
        .node = node,
        .context = wanted,
        .done = on_dialled,
    };
    const struct neighbour *neighbour = mesh_find(&links->mesh, node);
    struct connection *link = neighbour != NULL ? neighbour->connection : NULL;
    if (link != NULL && !link->is_dialled) {
        request.timeout_ms = 2 * INTRODUCTION_TIMEOUT_MS; /* its first address may be dead */
        connection_send(link, FRAMING_CALL_BACK, SLICE(""), SLICE(""));
    } else if (link != NULL || (neighbour != NULL && neighbour->is_target && links->has_entered)) {
        request.timeout_ms = NEVER;
        request.address = neighbour->address;
    }
    dial_start(links, &request);
}
