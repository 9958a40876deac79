/* gate.h: the HTTP handler of a node that may still be recovering its data. Until it is opened it
 * answers /healthz itself, so that no supervisor kills a slow start, and turns all else away. */
#pragma once

#include "net/http_request.h"

/* A zeroed gate is shut. */
struct gate {
    bool is_open;
    struct http_handler behind;
};

/* `gate` must outlive the server that is given this. */
struct http_handler gate_handler(struct gate *gate);

/* Requests that begin from now on go to `behind`. */
void gate_open(struct gate *gate, struct http_handler behind);
