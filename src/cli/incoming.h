/* incoming.h: the messages in the answer to a batch consume or a browse. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct incoming_message {
    uint64_t partition;
    uint64_t offset;
    uint64_t timestamp_ms;
    uint64_t deliver_at_ms; /* 0 unless it is still scheduled, and then it has no offset */
    uint64_t deliveries;
    struct slice key;
    struct slice payload; /* the stored bytes if they came as base64, and else their JSON form */
    struct slice handle;  /* as a JSON string, with its quotes */
    struct slice json;    /* the whole message, as it came */
};

/* A zeroed batch is empty. It owns all that its messages point to, until the next decode. */
struct incoming {
    struct incoming_message *messages;
    size_t count;
    uint64_t next_offset; /* of a browse */

    struct buffer source;
    struct buffer decoded;
};

/* An empty `body` holds no messages. */
bool incoming_decode(struct incoming *batch, struct slice body, struct error *error);

/* `body` is one scheduled message, which becomes the batch. */
bool incoming_decode_scheduled(struct incoming *batch, struct slice body, struct error *error);

void incoming_free(struct incoming *batch);
