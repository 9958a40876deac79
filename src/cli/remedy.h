/* remedy.h: what to do about a server that cannot be reached, or that turns a login away. Each
 * function adds its advice below `error`, and returns false. */
#pragma once

#include "cli/endpoint.h"
#include "net/http_client.h"

/* For a request that got no answer. Where trying again cannot help, it changes the code too. */
bool remedy_for_silence(const struct endpoint *endpoint, enum http_client_fault fault,
                        struct error *error);

/* For a 401, 403 or 429. Other answers get nothing. */
bool remedy_for_denial(const struct endpoint *endpoint, const struct http_client_answer *answer,
                       struct error *error);
