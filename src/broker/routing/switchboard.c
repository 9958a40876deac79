#include "broker/node.h"

#include <inttypes.h>

struct peer *switchboard_find_peer(const struct broker *broker, uint64_t node)
{
    for (guint i = 0; i < broker->switchboard.peers->len; i++) {
        struct peer *peer = g_ptr_array_index(broker->switchboard.peers, i);
        if (peer->node == node)
            return peer;
    }
    return NULL;
}

struct peer *switchboard_peer(struct broker *broker, uint64_t node)
{
    struct peer *peer = switchboard_find_peer(broker, node);
    if (peer != NULL)
        return peer;
    peer = g_new0(struct peer, 1);
    peer->node = node;
    peer->incoming = g_hash_table_new(g_int64_hash, g_int64_equal);
    list_init(&peer->calls);
    list_init(&peer->reach_waiters);
    list_init(&peer->turn_waiters);
    g_ptr_array_add(broker->switchboard.peers, peer);
    return peer;
}

static void free_peer(gpointer item)
{
    struct peer *peer = item;
    ASSERT(list_is_empty(&peer->calls) && list_is_empty(&peer->reach_waiters));
    g_hash_table_unref(peer->incoming);
    g_free(peer);
}

/* Sending */

struct buffer *switchboard_begin_frame(struct broker *broker, enum frame_type type, uint64_t id)
{
    struct buffer *head = &broker->switchboard.head;
    head->size = 0;
    wire_put_varint(head, type);
    wire_put_varint(head, id);
    return head;
}

void switchboard_send(struct broker *broker, uint64_t node, struct slice body)
{
    struct switchboard *board = &broker->switchboard;
    struct peers *peers = broker->options.peers;
    if (node != broker->options.node_id) {
        peers->send(peers, node, buffer_slice(&board->head), body);
        return;
    }
    wire_put_varint(&board->own_frames, board->head.size + body.size);
    buffer_append(&board->own_frames, buffer_slice(&board->head));
    buffer_append(&board->own_frames, body);
    timer_start_this_turn(broker->runtime, &board->own_timer, TURN_DECIDE);
}

static void send_presence(struct broker *broker, uint64_t node)
{
    switchboard_begin_frame(broker, FRAME_PRESENCE, broker->phase == BROKER_SERVING);
    switchboard_send(broker, node, SLICE(""));
}

void switchboard_note_phase(struct broker *broker)
{
    switchboard_peer(broker, broker->options.node_id)->is_serving = broker->phase == BROKER_SERVING;
    for (guint i = 0; i < broker->switchboard.peers->len; i++) {
        const struct peer *peer = g_ptr_array_index(broker->switchboard.peers, i);
        if (peer->is_linked && peer->node != broker->options.node_id)
            send_presence(broker, peer->node);
    }
    if (broker->phase != BROKER_SERVING)
        incoming_calls_note_stop(broker);
}

/* Receiving */

static void note_presence(struct peer *peer, bool is_serving)
{
    peer->is_serving = is_serving;
    while (is_serving && waiter_resume_first(&peer->reach_waiters))
        continue;
}

static void on_received(void *context, uint64_t node, struct slice bytes)
{
    struct broker *broker = context;
    struct peer *peer = switchboard_peer(broker, node);
    struct wire_reader frame = {.rest = bytes};
    uint64_t type = wire_get_varint(&frame);
    uint64_t id = wire_get_varint(&frame);
    if (frame.failed || type < FRAME_QUESTION || type > FRAME_PRESENCE)
        log_write(broker->runtime->logger, LOG_WARN,
                  "node %016" PRIx64 " has sent a frame that cannot be read", node);
    else if (type == FRAME_QUESTION)
        incoming_calls_receive(broker, peer, id, &frame);
    else if (type == FRAME_CANCEL)
        incoming_calls_abandon(peer, id);
    else if (type == FRAME_PRESENCE)
        note_presence(peer, id != 0);
    else
        calls_receive_answer(broker, peer, (enum frame_type)type, id, &frame);
}

static void receive_own_frames(struct timer *timer)
{
    struct broker *broker = CONTAINER_OF(timer, struct broker, switchboard.own_timer);
    struct buffer frames = buffer_take(&broker->switchboard.own_frames);
    for (struct wire_reader reader = {.rest = buffer_slice(&frames)}; wire_has_more(&reader);)
        on_received(broker, broker->options.node_id, wire_get_bytes(&reader));
    buffer_free(&frames);
}

static void on_linked(void *context, uint64_t node)
{
    switchboard_peer(context, node)->is_linked = true;
    send_presence(context, node);
}

static void on_unlinked(void *context, uint64_t node)
{
    struct peer *peer = switchboard_peer(context, node);
    peer->is_linked = peer->is_serving = false;
    peer->unlinked_steady_ms = runtime_steady_ms(((struct broker *)context)->runtime);
    calls_give_up_on(peer);
    incoming_calls_abandon_all(peer);
}

/* Its life */

void switchboard_init(struct broker *broker)
{
    struct switchboard *board = &broker->switchboard;
    board->peers = g_ptr_array_new_with_free_func(free_peer);
    board->calls = g_hash_table_new(g_int64_hash, g_int64_equal);
    board->own_timer.fire = receive_own_frames;
    list_init(&board->held);
    list_init(&board->handled);
    switchboard_peer(broker, broker->options.node_id)->is_linked = true;
}

void switchboard_start(struct broker *broker)
{
    struct peers *peers = broker->options.peers;
    if (peers != NULL)
        peers->start(peers, &(struct peers_listener){broker, on_linked, on_unlinked, on_received});
}

void switchboard_clear(struct broker *broker)
{
    struct switchboard *board = &broker->switchboard;
    incoming_calls_clear(broker);
    timer_stop(broker->runtime, &board->own_timer);
    g_ptr_array_unref(board->peers);
    g_hash_table_unref(board->calls);
    buffer_free(&board->head);
    buffer_free(&board->own_frames);
}
