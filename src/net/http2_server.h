/* http2_server.h: an HTTP/2 server that knows no routes. Clients choose it by ALPN over TLS, and
 * otherwise by prior knowledge. Calls and callbacks run on the loop thread. */
#pragma once

#include "net/http2_request.h"
#include "net/http_server.h"

/* Those beyond struct http_limits. A time of 0 means never. */
struct http2_limits {
    uint64_t max_connections; /* lowered to half of the cap that both servers share */
    uint64_t max_streams;     /* on each; as many again may be reset but still with the handler */

    uint64_t keepalive_time_ms;    /* of silence, before a ping */
    uint64_t keepalive_timeout_ms; /* of silence after that */
    uint64_t max_idle_ms;          /* with no request */
    uint64_t max_age_ms;       /* and up to a tenth more, so that clients do not return as one */
    uint64_t max_age_grace_ms; /* for the requests in progress at that age */
};

/* 4,096 connections of 128 streams, a ping after 2 min with 20 s to answer it, and no others. */
struct http2_limits http2_default_limits(void);

struct http2_server_options {
    /* It has the loop, log, TLS and limits of this server, and shares its memory, its cap on
     * connections and its handshakes. So stop it no later than that one, and close it first. */
    struct http_server *sibling;

    struct http2_handler handler; /* whose context must outlive the server */
    const char *host;
    uint16_t port; /* 0 for any free one */
    struct http2_limits limits;

    /* Whole HTTP/1.1 answers, for a client that does not speak HTTP/2, or TLS. */
    const char *version_advice;
    const char *tls_advice;
};

/* Starts listening. On failure, fills `error`, leaves nothing on the loop and returns NULL. */
struct http2_server *http2_server_open(const struct http2_server_options *options,
                                       struct error *error);

uint16_t http2_server_port(const struct http2_server *server);

/* Stops listening and sends every client a GOAWAY. Requests in progress get until the stop
 * time-out. `stopped` runs on a later turn, once all are released and nothing is left on the loop.
 */
void http2_server_stop(struct http2_server *server, void (*stopped)(void *context), void *context);

/* Accepts NULL. Call it in or after `stopped`. */
void http2_server_close(struct http2_server *server);

struct http2_statistics {
    uint64_t connections;
    uint64_t requests;
    uint64_t connection_refusals_total;
    uint64_t stream_refusals_total;
    uint64_t floods_total;
    uint64_t timeouts_total; /* of greetings, heads, bodies, answers and pings */
};

struct http2_statistics http2_server_statistics(const struct http2_server *server);
