/* outgoing.h: the body of a batch produce. The server stores each payload byte for byte. */
#pragma once

#include "base/buffer.h"

enum envelope_timing {
    ENVELOPE_NO_TIMING, /* the topic's delay applies */
    ENVELOPE_DELAY,
    ENVELOPE_AT,
};

/* Where messages go, and with what. A zeroed one leaves all that to the server. */
struct envelope {
    struct slice key;
    bool has_partition;
    uint64_t partition;
    struct slice id; /* UTF-8 */
    enum envelope_timing timing;
    uint64_t timing_ms; /* the delay, or the Unix time */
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
