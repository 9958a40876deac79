/* switchboard.h: the state behind calls.h, and the frames that carry calls.
 *
 * A frame is varints and byte strings. It starts with its type:
 *
 *   question  id (0 for a notice), kind, the sender's catalog revision, the rest
 *   answer    id, the rest
 *   failure   id, the error's code by name, its message
 *   cancel    id
 *   presence  in place of an id, 1 if the sender serves, and 0 once it is stopping */
#pragma once

#include "base/wire.h"
#include "broker/routing/calls.h"

#include <glib.h>

enum frame_type {
    FRAME_QUESTION = 1,
    FRAME_ANSWER = 2,
    FRAME_FAILURE = 3,
    FRAME_CANCEL = 4,
    FRAME_PRESENCE = 5,
};

struct peer {
    uint64_t node;
    bool is_linked;
    bool is_serving;
    uint64_t unlinked_steady_ms; /* 0 if that has not happened */
    struct list calls;           /* those that it has been sent */
    GHashTable *incoming;        /* its questions whose answers are wanted, by id */
    struct list reach_waiters;

    /* For the outboxes that have a backlog for it (outbox/drain.c). */
    uint32_t backlog_turns;
    struct list turn_waiters;
};

struct switchboard {
    GPtrArray *peers;  /* this node is one */
    GHashTable *calls; /* by id */
    uint64_t last_id;
    struct buffer head; /* of the frame that is being sent */

    struct service {
        call_handler *handler;
        void *context;
    } services[CALL_KIND_END];
    struct list held; /* questions that wait for the catalog */
    struct list handled;

    struct buffer own_frames; /* from this node to itself, as byte strings */
    struct timer own_timer;
};

void switchboard_init(struct broker *broker);
void switchboard_start(struct broker *broker);

/* Comes after all else has cancelled its calls. It frees the incoming ones that are left. */
void switchboard_clear(struct broker *broker);

/* Tells the peers that the broker has begun to serve, or to stop. */
void switchboard_note_phase(struct broker *broker);

/* NULL if it has never been heard of. There are few, and this is asked for each message. */
struct peer *switchboard_find_peer(const struct broker *broker, uint64_t node);

struct peer *switchboard_peer(struct broker *broker, uint64_t node);

/* The caller appends the rest of the head to the result, and then sends it. */
struct buffer *switchboard_begin_frame(struct broker *broker, enum frame_type type, uint64_t id);
void switchboard_send(struct broker *broker, uint64_t node, struct slice body);

void calls_receive_answer(struct broker *broker, const struct peer *peer, enum frame_type type,
                          uint64_t id, struct wire_reader *frame);
void calls_give_up_on(struct peer *peer);

void incoming_calls_receive(struct broker *broker, struct peer *peer, uint64_t id,
                            struct wire_reader *frame);
void incoming_calls_abandon(struct peer *peer, uint64_t id);
void incoming_calls_abandon_all(struct peer *peer);

/* After the catalog has changed, and has been taken up. */
void incoming_calls_release(struct broker *broker);

void incoming_calls_note_stop(struct broker *broker);
void incoming_calls_clear(struct broker *broker);
