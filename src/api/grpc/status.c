#include "api/grpc/status.h"

#include "base/assert.h"
#include "base/utf8.h"

/* There is no default, so that the compiler names any code that is added without a status. */
enum grpc_status grpc_status_of_error(enum error_code code)
{
    switch (code) {
    case ERROR_NONE:
        return GRPC_OK;
    case ERROR_INVALID:
    case ERROR_INVALID_JSON:
        return GRPC_INVALID_ARGUMENT;
    case ERROR_UNSUPPORTED_MEDIA:
        return GRPC_UNIMPLEMENTED;
    case ERROR_UNAUTHENTICATED:
        return GRPC_UNAUTHENTICATED;
    case ERROR_FORBIDDEN:
        return GRPC_PERMISSION_DENIED;
    case ERROR_TIMEOUT:
        return GRPC_DEADLINE_EXCEEDED;
    case ERROR_NOT_FOUND:
    case ERROR_TOPIC_NOT_FOUND:
    case ERROR_CONSUMER_NOT_FOUND:
    case ERROR_USER_NOT_FOUND:
        return GRPC_NOT_FOUND;
    case ERROR_TOPIC_EXISTS:
    case ERROR_TOPIC_NAME_COLLISION:
    case ERROR_CONSUMER_EXISTS:
    case ERROR_USER_EXISTS:
        return GRPC_ALREADY_EXISTS;
    case ERROR_CONFLICT:
    case ERROR_PRECONDITION:
    case ERROR_LEASE_GONE:
        return GRPC_FAILED_PRECONDITION;
    case ERROR_OFFSET_GONE:
        return GRPC_OUT_OF_RANGE;
    case ERROR_TOO_LARGE:
    case ERROR_TOO_MANY_REQUESTS:
    case ERROR_DISK_FULL:
    case ERROR_TOPIC_FULL:
        return GRPC_RESOURCE_EXHAUSTED;
    case ERROR_BUSY:
    case ERROR_UNAVAILABLE:
    case ERROR_OWNER_DOWN:
    case ERROR_REMOTE_FAILED:
    case ERROR_MOVED:
    case ERROR_DRAINING:
    case ERROR_OUTCOME_UNKNOWN:
    case ERROR_UNANSWERED:
        return GRPC_UNAVAILABLE;
    case ERROR_CANCELLED:
        return GRPC_CANCELLED;
    case ERROR_IO:
    case ERROR_CORRUPT:
    case ERROR_NEWER_FORMAT:
        return GRPC_INTERNAL;
    }
    UNREACHABLE();
}

const char *grpc_status_name(enum grpc_status status)
{
    static const char *const names[GRPC_STATUS_COUNT] = {
        "OK",
        "CANCELLED",
        "UNKNOWN",
        "INVALID_ARGUMENT",
        "DEADLINE_EXCEEDED",
        "NOT_FOUND",
        "ALREADY_EXISTS",
        "PERMISSION_DENIED",
        "RESOURCE_EXHAUSTED",
        "FAILED_PRECONDITION",
        "ABORTED",
        "OUT_OF_RANGE",
        "UNIMPLEMENTED",
        "INTERNAL",
        "UNAVAILABLE",
        "DATA_LOSS",
        "UNAUTHENTICATED",
    };
    return names[status];
}

static void append_escaped(struct buffer *out, struct slice bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        buffer_printf(out, "%%%02X", (unsigned char)bytes.data[i]);
}

/* The value is percent-encoded UTF-8, and like any field may not begin or end with a space. */
void grpc_append_message(struct buffer *out, struct slice text)
{
    for (size_t at = 0; at < text.size;) {
        char byte = text.data[at];
        bool is_inside = at > 0 && at + 1 < text.size;
        size_t size = utf8_character_size(slice_after(text, at));
        if ((byte > ' ' && byte <= '~' && byte != '%') || (byte == ' ' && is_inside))
            buffer_append_byte(out, byte);
        else
            append_escaped(out, size > 0 ? slice_of(text.data + at, size) : UTF8_REPLACEMENT);
        at += size > 0 ? size : 1;
    }
}
