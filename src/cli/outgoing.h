/* outgoing.h: the body of a batch produce. The server stores each payload byte for byte. */
#pragma once

#include "base/buffer.h"

/* Where messages go. A zeroed one leaves that to the server. */
struct placement {
    struct slice key;
    bool has_partition;
    uint64_t partition;
};

/* A zeroed batch is empty. */
struct outgoing {
    struct buffer body;
    size_t count;
};

void outgoing_add(struct outgoing *batch, struct slice payload, const struct placement *placement);

/* Ends a batch that is not empty and starts the next. The body is valid until the next add. */
struct slice outgoing_finish(struct outgoing *batch);

void outgoing_free(struct outgoing *batch);
