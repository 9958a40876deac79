/* tls_context.h: the certificate that we show, and those that we trust.
 * Calls run on the loop thread. */
#pragma once

#include "base/error.h"

#include <openssl/types.h>
#include <stdint.h>

enum tls_client_auth {
    TLS_CLIENT_AUTH_OFF,
    TLS_CLIENT_AUTH_OPTIONAL, /* a certificate that is given must still be good */
    TLS_CLIENT_AUTH_REQUIRED,
};

struct tls_options {
    const char *certificate_file; /* ours, and then any intermediate ones */
    const char *key_file;
    const char *client_ca_file; /* not read with TLS_CLIENT_AUTH_OFF */
    enum tls_client_auth client_auth;

    /* For both ends of connections between equals: it speaks only TLS 1.3, asks of a server what it
     * asks of a client, and with no certificate file makes a certificate of its own. */
    bool is_for_peers;
};

struct tls_context;

/* The paths must outlive the result. On failure, fills `error` and returns NULL. */
struct tls_context *tls_context_open(const struct tls_options *options, struct error *error);

/* Reads the files again, for handshakes that begin from now on. A failure changes nothing. */
bool tls_context_reload(struct tls_context *context, struct error *error);

/* When our certificate expires, for people. Valid until the next reload. */
const char *tls_context_expiry(const struct tls_context *context);

struct tls_expiries {
    uint64_t certificate_ms; /* Unix time */
    uint64_t last_ca_ms;     /* 0 with no CA */
};

struct tls_expiries tls_context_expiries(const struct tls_context *context);

/* The server's or the client's end of a new connection. The caller frees it with SSL_free.
 * A server chooses `protocol` by ALPN, unless that is NULL or the client does not offer it. */
SSL *tls_context_accept(const struct tls_context *context, const char *protocol);
SSL *tls_context_connect(const struct tls_context *context);

/* Accepts NULL. */
void tls_context_close(struct tls_context *context);
