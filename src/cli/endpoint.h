/* endpoint.h: which server a command talks to, and as whom. */
#pragma once

#include "base/error.h"

#define ENDPOINT_DEFAULT_SERVER "http://127.0.0.1:7942"

/* What the flags, the variables or a context say. A part that is not given is NULL. */
struct endpoint_source {
    const char *server;
    const char *user;
    const char *password;
};

enum endpoint_origin {
    ENDPOINT_FROM_FLAG,
    ENDPOINT_FROM_VARIABLE,
    ENDPOINT_FROM_CONTEXT,
    ENDPOINT_FROM_DEFAULT,
};

struct endpoint {
    char *server; /* scheme://host:port, then any path, with no final slash */
    char *user;   /* may be NULL, as may `password` */
    char *password;
    enum endpoint_origin origin; /* of `server` */
};

/* A flag beats a variable, which beats the context. The context's login goes only to the context's
 * server, and its password only with its user. The caller clears `endpoint`, even on failure. */
bool endpoint_resolve(struct endpoint *endpoint, struct endpoint_source flags,
                      struct endpoint_source variables, struct endpoint_source context,
                      struct error *error);

void endpoint_clear(struct endpoint *endpoint);
