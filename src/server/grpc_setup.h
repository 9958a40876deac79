/* grpc_setup.h: opens the gRPC port as the settings ask. */
#pragma once

#include "api/grpc/server.h"
#include "server/settings.h"

enum {
    DEFAULT_GRPC_PORT = 8081,
};

/* NULL if gRPC is off. */
const char *grpc_setup_host(const struct settings *settings);

/* Sets `server` to NULL if gRPC is off. So it does, with a warning, if nobody chose the address and
 * it cannot be had: many programs use that port, and most nodes never need it. */
bool grpc_setup_open(const struct settings *settings, struct runtime *runtime,
                     struct http_server *http, struct grpc_server **server, struct error *error);

/* As host:port. The caller frees the result with g_free. */
char *grpc_setup_address(const struct settings *settings, const struct grpc_server *server);
