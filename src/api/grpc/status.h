/* status.h: how a gRPC call ends. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* The protocol's numbers. */
enum grpc_status {
    GRPC_OK,
    GRPC_CANCELLED,
    GRPC_UNKNOWN,
    GRPC_INVALID_ARGUMENT,
    GRPC_DEADLINE_EXCEEDED,
    GRPC_NOT_FOUND,
    GRPC_ALREADY_EXISTS,
    GRPC_PERMISSION_DENIED,
    GRPC_RESOURCE_EXHAUSTED,
    GRPC_FAILED_PRECONDITION,
    GRPC_ABORTED,
    GRPC_OUT_OF_RANGE,
    GRPC_UNIMPLEMENTED,
    GRPC_INTERNAL,
    GRPC_UNAVAILABLE,
    GRPC_DATA_LOSS,
    GRPC_UNAUTHENTICATED,
    GRPC_STATUS_COUNT,
};

enum grpc_status grpc_status_of_error(enum error_code code);

/* As in "NOT_FOUND". */
const char *grpc_status_name(enum grpc_status status);

/* Appends any bytes as the value of a grpc-message field. */
void grpc_append_message(struct buffer *out, struct slice text);
