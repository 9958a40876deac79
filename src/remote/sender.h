/* sender.h: HTTPS requests to remotes, with libcurl on the node's loop. It verifies every server,
 * uses no proxy, follows no redirect, and opens no socket that the guard has not allowed.
 * No callback runs inside a call. */
#pragma once

#include "base/buffer.h"
#include "base/runtime.h"
#include "remote/destination.h"
#include "remote/guard.h"
#include "remote/reply.h"

#include <uv.h>

struct sender;

/* All three must outlive it. */
struct sender *sender_create(uv_loop_t *loop, struct runtime *runtime, const struct guard *guard);

/* Accepts NULL. No exchange may be under way. */
void sender_destroy(struct sender *sender);

struct request {
    const char *topic;  /* for /v1/topics/{topic}{path}; NULL for `path` alone */
    const char *path;   /* after the remote's URL */
    struct buffer body; /* makes it a POST of JSON; the exchange takes it */
    bool compresses;
    bool is_anonymous;
    uint64_t timeout_ms;
};

/* Set `done` and zero the rest. The caller keeps it alive until `done` runs or it is cancelled, and
 * may then use it again. */
struct exchange {
    void (*done)(struct exchange *exchange, const struct reply *reply);
    struct transfer *transfer; /* NULL unless it is under way */
};

void exchange_start(struct sender *sender, struct exchange *exchange,
                    const struct destination *destination, struct request request);

/* Accepts one that is not under way. `done` does not run. */
void exchange_cancel(struct exchange *exchange);
