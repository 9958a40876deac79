/* outgoing.h: the body of a batch produce. The server stores each payload byte for byte. */
#pragma once

#include "base/buffer.h"

/* Where messages go, and with what. A zeroed one leaves all that to the server. */
struct envelope {
    struct slice key;
    bool has_partition;
    uint64_t partition;
    struct slice id; /* UTF-8 */
    uint64_t ttl_ms;
    struct slice headers; /* a JSON object */
};

/* A zeroed batch is empty. */
struct outgoing {
    struct buffer body;
    size_t count;
};

void outgoing_add(struct outgoing *batch, struct slice payload, const struct envelope *envelope);

/* Ends a batch that is not empty and starts the next. The body is valid until the next add. */
struct slice outgoing_finish(struct outgoing *batch);

void outgoing_free(struct outgoing *batch);
