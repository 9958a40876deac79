/* login.h: who has sent a request, by HTTP Basic credentials (RFC 7617) or a client certificate. */
#pragma once

#include "auth/authenticator.h"
#include "net/http_request.h"

/* `authorization` is that header's value, or empty. The rest is as in authenticator_log_in. */
enum auth_outcome login_begin(struct authenticator *authenticator,
                              const struct http_request *request, struct slice authorization,
                              struct auth_request *login, struct error *error);
