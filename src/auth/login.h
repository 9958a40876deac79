/* login.h: who has sent a request, by Basic credentials (RFC 7617) or a client certificate. */
#pragma once

#include "auth/authenticator.h"

struct login_offer {
    const char *address;         /* the client's */
    struct slice authorization;  /* that header's value, or empty */
    struct slice certified_name; /* from a verified certificate, or empty */
};

/* As in authenticator_log_in. A password comes before a certificate. */
enum auth_outcome login_begin(struct authenticator *authenticator, const struct login_offer *offer,
                              struct auth_request *login, struct error *error);
