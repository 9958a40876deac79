#include "cluster/link/channels.h"

#include "cluster/link/connection.h"
#include "cluster/link/state.h"

static struct mesh_channel *channel_of(struct peers *peers)
{
    return CONTAINER_OF(peers, struct mesh_channel, peers);
}

/* NULL unless the channel is linked to the node. */
static struct connection *connection_to(const struct mesh_channel *channel, uint64_t node)
{
    const struct neighbour *neighbour = mesh_find(&channel->links->mesh, node);
    bool is_linked = neighbour != NULL && neighbour->channels[channel->id].is_linked;
    return is_linked ? neighbour->connection : NULL;
}

static void start(struct peers *peers, const struct peers_listener *listener)
{
    struct mesh_channel *channel = channel_of(peers);
    struct links *links = channel->links;
    ASSERT(!channel->is_started);
    channel->listener = *listener;
    channel->is_started = true;
    timer_start_this_turn(links->options.runtime, &links->mesh.announcer, TURN_DECIDE);
}

static void send_frame(struct peers *peers, uint64_t node, struct slice head, struct slice body)
{
    const struct mesh_channel *channel = channel_of(peers);
    struct connection *connection = connection_to(channel, node);
    if (connection != NULL)
        connection_send(connection, FRAMING_CHANNEL + channel->id, head, body);
}

static uint64_t backlog_bytes(struct peers *peers, uint64_t node)
{
    const struct connection *connection = connection_to(channel_of(peers), node);
    return connection != NULL ? connection_backlog_bytes(connection) : 0;
}

static void announce_to_all(struct timer *timer)
{
    struct mesh *mesh = CONTAINER_OF(timer, struct mesh, announcer);
    LIST_FOR_EACH_OF (struct neighbour, link, neighbour, &mesh->neighbours)
        channels_announce(neighbour);
}

void channels_init(struct links *links)
{
    links->mesh.announcer.fire = announce_to_all;
    for (enum link_channel id = 0; id < CHANNEL_END; id++) {
        links->mesh.channels[id] = (struct mesh_channel){
            .peers = {.start = start, .send = send_frame, .backlog_bytes = backlog_bytes},
            .links = links,
            .id = id,
        };
    }
}

void channels_announce(struct neighbour *neighbour)
{
    for (uint8_t id = 0; id < CHANNEL_END && neighbour->connection != NULL; id++) {
        const struct mesh_channel *channel = &neighbour->links->mesh.channels[id];
        struct neighbour_channel *shared = &neighbour->channels[id];
        if (channel->is_started && !shared->is_heard_here) {
            shared->is_heard_here = true;
            connection_send(neighbour->connection, FRAMING_LISTENING, slice_of(&id, 1), SLICE(""));
        }
        if (shared->is_heard_here && shared->is_heard_there && !shared->is_linked) {
            shared->is_linked = true;
            channel->listener.linked(channel->listener.context, neighbour->node);
        }
    }
}

/* A kind or a channel that a later release has added is passed over. */
void channels_receive(struct neighbour *neighbour, struct framing_frame frame)
{
    unsigned id = frame.kind - FRAMING_CHANNEL;
    if (id < CHANNEL_END && neighbour->channels[id].is_linked) {
        const struct peers_listener *listener = &neighbour->links->mesh.channels[id].listener;
        listener->received(listener->context, neighbour->node, frame.body);
    } else if (frame.kind == FRAMING_LISTENING && frame.body.size == 1 &&
               (uint8_t)frame.body.data[0] < CHANNEL_END) {
        neighbour->channels[(uint8_t)frame.body.data[0]].is_heard_there = true;
        channels_announce(neighbour);
    }
}

void channels_unlink(struct neighbour *neighbour)
{
    for (enum link_channel id = 0; id < CHANNEL_END; id++) {
        const struct peers_listener *listener = &neighbour->links->mesh.channels[id].listener;
        bool was_linked = neighbour->channels[id].is_linked;
        neighbour->channels[id] = (struct neighbour_channel){0};
        if (was_linked && !neighbour->links->is_closed)
            listener->unlinked(listener->context, neighbour->node);
    }
}

struct peers *links_channel(struct links *links, enum link_channel channel)
{
    return &links->mesh.channels[channel].peers;
}

bool links_is_up(const struct links *links, uint64_t node)
{
    for (enum link_channel id = 0; id < CHANNEL_END; id++) {
        if (connection_to(&links->mesh.channels[id], node) != NULL)
            return true;
    }
    return false;
}
