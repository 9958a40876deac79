/* dial.h: getting a proven connection to a node: resolves its name off the loop, and tries each
 * address in turn. */
#pragma once

#include "cluster/link/connection.h"

struct dial;

struct dial_request {
    const char *address; /* host:port; NULL to wait until `node` calls back */
    enum purpose purpose;
    uint64_t node;
    uint64_t timeout_ms; /* for all of it, or NEVER; each address has its own limit besides */
    void *context;

    /* Runs once, never inside a call but links_close, and ends the dial. It gets a connection to
     * adopt or close, or else NULL and the cause. */
    void (*done)(void *context, struct connection *connection, const struct error *failure);
};

/* Copies `request`. */
struct dial *dial_start(struct links *links, const struct dial_request *request);

/* Whether our greeting is on its way, so that the other end may accept it at any moment. */
bool dial_has_greeted(const struct dial *dial);

/* The oldest that waits for `node` to call back, or NULL. */
struct dial *dial_find_waiting(struct links *links, uint64_t node);

/* Ends it now, with `connection`, or with a failure if that is NULL. */
void dial_finish(struct dial *dial, struct connection *connection);

/* Accepts NULL. `done` does not run. */
void dial_cancel(struct dial *dial);

/* Fails every one. */
void dial_finish_all(struct links *links);
