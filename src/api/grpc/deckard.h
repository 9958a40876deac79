/* deckard.h: what the files of the service blipai.deckard.Deckard share. They turn its requests
 * into priority commands, and hold no rule of the queues. */
#pragma once

#include "api/grpc/service.h"

#include <deckard_service.pb-c.h>

/* A message with nothing set, as in DECKARD_EMPTY(ADD_RESPONSE). */
#define DECKARD_EMPTY(TYPE) BLIPAI__DECKARD__##TYPE##__INIT

static inline Blipai__Deckard__RemoveResponse deckard_removal(uint64_t count)
{
    Blipai__Deckard__RemoveResponse removal = DECKARD_EMPTY(REMOVE_RESPONSE);
    removal.cacheremoved = removal.storageremoved = (int64_t)count;
    return removal;
}

/* For what must be allowed before any command is submitted, or without one. */
static inline bool deckard_check_produce(const struct grpc_call *call, struct slice queue,
                                         struct error *error)
{
    return access_check(broker_catalog(call->node->broker), call->caller, ACCESS_PRODUCE, queue,
                        SLICE(""), error);
}

/* deckard_batches.c: Add and Remove */

struct deckard_batch {
    struct grpc_call call;
    enum priority_action action;

    /* The request's items, which are messages or ids, with those of one queue side by side. */
    struct priority_new_message *messages;
    struct slice *ids;
    struct deckard_share *shares; /* one for each queue */
    size_t share_count;
    size_t shares_begun;

    struct deckard_lane *lanes;
    size_t lane_count;
    size_t lanes_busy;
    size_t commands_submitted;

    uint64_t created;
    uint64_t updated;
    uint64_t removed;
    const struct error *failure; /* the first */
};

void deckard_run_add(struct grpc_call *call);
void deckard_run_remove(struct grpc_call *call);
void deckard_cancel_batch(struct grpc_call *call);

/* deckard_reads.c: Pull and GetById */

void deckard_run_pull(struct grpc_call *call);
void deckard_finish_pull(struct grpc_call *call, bool is_sent);
void deckard_run_get_by_id(struct grpc_call *call);

/* deckard_content.c. What these give lasts until the call is ended. */

struct priority_content deckard_read_content(struct grpc_call *call,
                                             const Blipai__Deckard__AddMessage *message);

/* Fills in all but the description and the diagnostics. */
void deckard_write_message(struct grpc_call *call, const struct priority_delivery *delivery,
                           Blipai__Deckard__Message *message);

/* deckard_readable.c */

/* Fills in `human_readable_payload` from the reply's message. */
void deckard_write_readable(struct grpc_call *call, Blipai__Deckard__GetByIdResponse *reply);

static inline struct slice deckard_keep(struct grpc_call *call, struct slice bytes)
{
    if (bytes.size == 0)
        return SLICE("");
    return slice_of(memcpy(grpc_allocate(call, bytes.size, 1), bytes.data, bytes.size), bytes.size);
}
