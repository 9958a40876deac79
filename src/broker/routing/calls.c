/* The asking side. */
#include "broker/node.h"

/* No more is asked of a node that has this much still to read. */
#define MAX_BACKLOG_BYTES (64 * MIB)

bool calls_can_reach(const struct broker *broker, uint64_t node)
{
    const struct peer *peer = switchboard_find_peer(broker, node);
    return peer != NULL && peer->is_serving;
}

struct absences calls_absences(const struct broker *broker)
{
    struct absences absences = {.count = 0};
    FOR_EACH_MEMBER (member, broker->catalog) {
        if (member->id != broker->options.node_id && !calls_can_reach(broker, member->id))
            absences.ids[absences.count++] = member->id;
    }
    return absences;
}

void calls_await_reach(struct broker *broker, uint64_t node, struct waiter *waiter)
{
    ASSERT(!calls_can_reach(broker, node));
    list_append(&switchboard_peer(broker, node)->reach_waiters, &waiter->link);
}

static const char *name_of(const struct broker *broker, uint64_t node)
{
    const struct catalog_member *member = catalog_find_member_id(broker->catalog, node);
    return member != NULL && member->name != NULL ? member->name : "(removed)";
}

bool calls_explain_absence(const struct broker *broker, uint64_t node, struct error *error)
{
    return error_set(error, ERROR_OWNER_DOWN,
                     "the node %s cannot be reached; nothing took effect, so try again",
                     name_of(broker, node));
}

/* Asking */

static bool can_send(const struct broker *broker, uint64_t node)
{
    struct peers *peers = broker->options.peers;
    return calls_can_reach(broker, node) && (node == broker->options.node_id ||
                                             peers->backlog_bytes(peers, node) < MAX_BACKLOG_BYTES);
}

static void send_question(struct broker *broker, uint64_t node, uint64_t id, enum call_kind kind,
                          struct slice question)
{
    struct buffer *head = switchboard_begin_frame(broker, FRAME_QUESTION, id);
    wire_put_varint(head, kind);
    /* A notice is never held, as nothing would bound how many were. */
    wire_put_varint(head, id != 0 ? catalog_revision(broker->catalog) : 0);
    switchboard_send(broker, node, question);
}

static void forget(struct call *call)
{
    g_hash_table_remove(call->broker->switchboard.calls, &call->id);
    link_remove(&call->in_peer);
    timer_stop(call->broker->runtime, &call->timer);
    call->broker = NULL;
}

void call_cancel(struct call *call)
{
    if (!call_is_under_way(call))
        return;
    if (link_is_listed(&call->in_peer) && call->broker->phase != BROKER_STOPPED) {
        switchboard_begin_frame(call->broker, FRAME_CANCEL, call->id);
        switchboard_send(call->broker, call->node, SLICE(""));
    }
    forget(call);
}

static void on_timer(struct timer *timer)
{
    struct call *call = CONTAINER_OF(timer, struct call, timer);
    struct error failure;
    if (call->was_sent)
        error_set(&failure, ERROR_UNANSWERED,
                  "the node %s did not answer; the request may have taken effect",
                  name_of(call->broker, call->node));
    else
        calls_explain_absence(call->broker, call->node, &failure);
    call_cancel(call);
    call->done(call, SLICE(""), &failure);
}

void call_start(struct broker *broker, struct call *call, uint64_t node, enum call_kind kind,
                struct slice question, uint64_t timeout_ms)
{
    ASSERT(!call_is_under_way(call));
    *call = (struct call){.done = call->done,
                          .broker = broker,
                          .node = node,
                          .id = ++broker->switchboard.last_id,
                          .timer.fire = on_timer,
                          .was_sent = can_send(broker, node)};
    if (!call->was_sent) {
        timer_start_this_turn(broker->runtime, &call->timer, TURN_DECIDE);
        return;
    }
    g_hash_table_insert(broker->switchboard.calls, &call->id, call);
    list_append(&switchboard_peer(broker, node)->calls, &call->in_peer);
    timer_start(broker->runtime, &call->timer, timeout_ms);
    send_question(broker, node, call->id, kind, question);
}

void call_shorten_timeout(struct call *call, uint64_t timeout_ms)
{
    timer_start(call->broker->runtime, &call->timer, timeout_ms);
}

void call_notify(struct broker *broker, uint64_t node, enum call_kind kind, struct slice question)
{
    if (can_send(broker, node))
        send_question(broker, node, 0, kind, question);
}

/* Outcomes */

static void read_failure(struct wire_reader *frame, struct error *failure)
{
    enum error_code code;
    if (!error_code_named(wire_get_bytes(frame), &code) || code == ERROR_NONE)
        code = ERROR_UNANSWERED;
    error_set(failure, code, "%.*s", SLICE_FORMAT(frame->rest));
}

void calls_receive_answer(struct broker *broker, const struct peer *peer, enum frame_type type,
                          uint64_t id, struct wire_reader *frame)
{
    struct call *call = g_hash_table_lookup(broker->switchboard.calls, &id);
    if (call == NULL || call->node != peer->node)
        return; /* it has been cancelled, or has timed out */
    forget(call);
    if (type == FRAME_ANSWER) {
        call->done(call, frame->rest, NULL);
        return;
    }
    struct error failure;
    read_failure(frame, &failure);
    call->done(call, SLICE(""), &failure);
}

void calls_give_up_on(struct peer *peer)
{
    for (struct link *link; (link = list_pop(&peer->calls)) != NULL;) {
        struct call *call = CONTAINER_OF(link, struct call, in_peer);
        timer_start_this_turn(call->broker->runtime, &call->timer, TURN_DECIDE);
    }
}
