/* shared_port.h: the HTTP handler that gives each request to the native API or to SQS's. */
#pragma once

#include "net/http_request.h"

struct shared_port {
    struct http_handler native;
    struct http_handler sqs;
};

/* `port` must outlive the server that is given this. */
struct http_handler shared_port_handler(struct shared_port *port);
