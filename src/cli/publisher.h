/* publisher.h: sending messages in order, in bounded batches, and knowing how far that got. It
 * never repeats a batch that may have been stored. */
#pragma once

#include "cli/client.h"
#include "cli/outgoing.h"

/* Set the first fields and zero the rest. */
struct publisher {
    struct client *client;
    const struct stop *stop;
    const char *topic;
    struct envelope envelope;
    uint64_t rate; /* messages a second; 0 for no limit */
    bool shows_progress;

    uint64_t stored;
    uint64_t duplicates; /* of those, the ones that the server already had */
    uint64_t stored_bytes;
    uint64_t last_stored_line;
    uint64_t in_doubt; /* sent and not answered */

    struct outgoing batch;
    uint64_t batch_bytes;
    uint64_t batch_lines[CLIENT_MAX_BATCH];
    int64_t next_due_ns;
};

/* Fails at once for what would otherwise fail the first batch, whenever that comes. */
bool publisher_check_topic(struct publisher *publisher, struct error *error);

/* Copies `payload`. `line` is where it came from, for errors; 0 if that is no line. */
bool publisher_add(struct publisher *publisher, struct slice payload, uint64_t line,
                   struct error *error);

/* Returns once all that was added is durable. Leaves `error` alone on success. */
bool publisher_flush(struct publisher *publisher, struct error *error);

/* Drops what was not flushed. The totals stay. */
void publisher_finish(struct publisher *publisher);

/* Adds what was stored below `error`, and returns false. */
bool publisher_advise(const struct publisher *publisher, struct error *error);
