/* service.h: how a gRPC service is written. It is a table of methods, which get decoded requests
 * from callers who have logged in. Calls and callbacks run on the loop thread.
 *
 * Its .proto goes in proto/, and <NAME.pb-c.h> then has its types. There every string is a
 * ProtobufCBinaryData, as it may hold NUL; a field that is truly bytes has `_bytes` after its name;
 * and a map `m` is an array of `m_entry`, in which a key may come twice and a value that is a
 * message may be NULL. */
#pragma once

#include "api/grpc/status.h"
#include "broker/broker.h"

#include <protobuf-c/protobuf-c.h>

/* What methods may know of their node. */
struct grpc_node {
    struct runtime *runtime;
    struct broker *broker;
    uint64_t max_reply_bytes;
    bool is_dev;
};

/* A method that needs more state has this as the first member of its own struct, which starts out
 * zeroed. */
struct grpc_call {
    const struct grpc_node *node;
    struct caller caller;

    /* Of the method's type, with all its strings UTF-8. It lasts until the call is ended, or until
     * `run` returns if requests are a stream. */
    const void *request;

    /* The deadline has passed, or the client has gone. The call must still be ended, to no effect,
     * and counts against the client's limits until then. */
    bool is_cancelled;

    struct command command;         /* for grpc_submit; cleared after `finish` */
    struct grpc_exchange *exchange; /* the transport's own */
};

enum grpc_shape {
    GRPC_UNARY,
    GRPC_STREAM_OF_REPLIES,
    GRPC_STREAMS_BOTH_WAYS, /* `run` sends at once; the call ends when the requests do */
};

/* Only `name`, `request` and `run` are required. */
struct grpc_method {
    const char *name;
    enum access access; /* ACCESS_USER leaves it to the broker to check a command's grants */
    const ProtobufCMessageDescriptor *request;

    /* Ends the call, now or later. */
    void (*run)(struct grpc_call *call);

    size_t call_bytes; /* 0 for a plain call */
    enum grpc_shape shape;
    bool is_probe; /* open to anyone, even while the node is not ready, for small requests */

    /* Tells a call that has been run, and is not ended, that `is_cancelled` is set. A command that
     * grpc_submit has out is cancelled without this. */
    void (*cancel)(struct grpc_call *call);

    /* Once for each call that has been run, inside whatever ends it. `is_sent` is false if the
     * client will not get a reply. */
    void (*finish)(struct grpc_call *call, bool is_sent);
};

struct grpc_service {
    const char *name; /* with its package */
    const struct grpc_method *methods;
    size_t method_count;
};

/* Submits the call's command as its caller. The method has filled in the rest, and may clear and
 * submit it again from `done`. */
void grpc_submit(struct grpc_call *call, enum command_kind kind,
                 void (*done)(struct command *command));

static inline struct grpc_call *grpc_call_of(struct command *command)
{
    return CONTAINER_OF(command, struct grpc_call, command);
}

/* Zeroed memory that lasts as long as `request`. */
void *grpc_allocate(struct grpc_call *call, size_t count, size_t size);

/* One of a stream of replies. If it is too large, the call is cancelled on a later turn. */
void grpc_send(struct grpc_call *call, const ProtobufCMessage *reply);

/* The rest end the call, which must have no command out. It is gone once they return. */

/* Fails the call in its place if the reply is too large for the limit or for the node's memory. */
void grpc_reply(struct grpc_call *call, const ProtobufCMessage *reply);
void grpc_fail(struct grpc_call *call, const struct error *error);

/* If the command failed, fails the call with its error and returns true. */
bool grpc_answer_failure(struct grpc_call *call);

static inline struct slice grpc_slice(ProtobufCBinaryData field)
{
    return slice_of(field.data, field.len);
}

static inline ProtobufCBinaryData grpc_field(struct slice bytes)
{
    return (ProtobufCBinaryData){.len = bytes.size, .data = (uint8_t *)bytes.data};
}
