/* server.h: the node's gRPC port. Calls and callbacks run on the loop thread. */
#pragma once

#include "auth/authenticator.h"
#include "broker/broker.h"
#include "net/http2_server.h"

struct grpc_server;

struct grpc_settings {
    uint64_t max_request_bytes; /* of one message, compressed or not */
    uint64_t max_reply_bytes;
    char *anonymous_user; /* who a client with no credentials is; NULL to refuse them */
    struct http2_limits limits;
};

/* Messages of 4 MiB, and HTTP/2's defaults. */
struct grpc_settings grpc_default_settings(void);

struct grpc_server_options {
    /* These three must outlive the server. */
    struct runtime *runtime;
    struct http_server *sibling; /* as in struct http2_server_options */
    const struct grpc_settings *settings;

    const char *host;
    uint16_t port; /* 0 for any free one */
    bool is_secured;
};

/* Starts listening, and answers only health checks until grpc_server_begin_serving. On failure,
 * fills `error` and returns NULL. */
struct grpc_server *grpc_server_open(const struct grpc_server_options *options,
                                     struct error *error);

uint16_t grpc_server_port(const struct grpc_server *server);

/* The runtime's timers must be running. Both arguments must last until the server has stopped. */
void grpc_server_begin_serving(struct grpc_server *server, struct broker *broker,
                               struct authenticator *authenticator);

/* From now on health checks say NOT_SERVING. */
void grpc_server_begin_shutdown(struct grpc_server *server);

/* Like http2_server_stop, and ends at once the calls that are streams. */
void grpc_server_stop(struct grpc_server *server, void (*stopped)(void *context), void *context);

/* Accepts NULL. Call it once the server has stopped. */
void grpc_server_close(struct grpc_server *server);

/* Appends the families named dray_grpc_*, for Prometheus. */
void grpc_server_append_metrics(const struct grpc_server *server, struct buffer *out);
