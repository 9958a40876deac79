/* exchange.h: the gRPC transport's insides. dispatch.c admits a call by its head, receive.c takes
 * its messages to its method, answer.c takes it to its end, and server.c keeps what they share. */
#pragma once

#include "api/grpc/decode.h"
#include "api/grpc/server.h"
#include "api/grpc/service.h"
#include "base/histogram.h"

/* A message follows a byte that says whether it is compressed, and its size in four, high first. */
#define GRPC_PREFIX_BYTES ((size_t)5)

/* Gzip's work on a larger message than this is done off the loop. */
#define GRPC_INLINE_GZIP_BYTES (64 * KIB)

struct grpc_route {
    char *path;                       /* /package.Service/Method; NULL for the calls with none */
    const struct grpc_method *method; /* likewise */
    struct histogram latency;
    uint64_t ends[GRPC_STATUS_COUNT];
};

struct grpc_server {
    struct grpc_node node; /* whose broker is NULL until it serves */
    const struct grpc_settings *settings;
    struct http2_server *http2;
    struct authenticator *authenticator;
    struct grpc_route *routes; /* the last is for the calls with none */
    size_t route_count;
    struct list streams; /* the calls that are not unary */
    struct list health_watches;
    uint64_t health_watch_count;
    bool is_shutting_down;
    bool is_stopping;
};

struct grpc_exchange {
    struct grpc_server *server;
    struct http2_request *request;
    struct grpc_route *route;
    struct link in_streams;
    uint64_t started_us;
    struct timer deadline;
    struct auth_request login;
    bool uses_gzip;
    bool has_status; /* it has been sent, if it could be */
    bool has_sent_head;

    struct grpc_call *call; /* NULL before its method is known, and once the method has ended it */
    struct grpc_arena arena;
    bool has_run;
    void (*command_done)(struct command *command); /* NULL unless a command is out */

    /* A large message on its way through gzip. */
    struct job job;
    bool is_in_pool;
    struct buffer unpacked;
    size_t unpacking_room_bytes;
    enum error_code unpacking_fault;
};

/* dispatch.c */

struct http2_handler grpc_handler(struct grpc_server *server);

/* Whether its caller may use its method. */
bool grpc_check_access(const struct grpc_exchange *exchange, struct error *error);

/* receive.c */

/* The HTTP/2 handler's `body`. */
void grpc_receive(struct http2_request *request);

/* answer.c */

/* Sends a status now, and frees the exchange as soon as nothing is at work on it. */
void grpc_abort(struct grpc_exchange *exchange, enum grpc_status status, const char *message);
void grpc_abort_for(struct grpc_exchange *exchange, const struct error *error);

/* The same, for a request that is not gRPC and gets an HTTP status. */
void grpc_turn_away(struct grpc_exchange *exchange, const char *http_status, const char *message);

/* Runs `work` on the pool, and then `done`, which must begin with grpc_leave_pool. That is false if
 * the call has been aborted meanwhile, and is now gone. */
void grpc_enter_pool(struct grpc_exchange *exchange, void (*work)(struct job *job),
                     void (*done)(struct job *job));
bool grpc_leave_pool(struct grpc_exchange *exchange);

/* Charges the node's budget with what the exchange holds now. */
void grpc_count_memory(struct grpc_exchange *exchange);
