/* batch.h: the body of a batch produce. Pure, and safe on any thread. */
#pragma once

#include "broker/command.h"

/* A zeroed batch is empty. */
struct batch {
    struct new_message *messages;
    size_t count;
    size_t capacity;
    struct buffer shared_headers; /* set by the caller; a message's own take their place */
    struct buffer headers;        /* of all the messages */

    /* Set if the last of `messages` could not be decoded. Those after it are dropped. */
    struct error fault;
};

/* Decodes in place: the messages point into `body`, which is no longer JSON afterwards. Fails only
 * for what is wrong with the body as a whole. */
bool batch_decode(struct buffer *body, struct batch *batch, struct error *error);

void batch_free(struct batch *batch);
