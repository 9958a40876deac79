#include "api/native/status.h"

#include "base/assert.h"
#include "base/json_write.h"

/* There is no default, so that the compiler names any code that is added without a status. */
llhttp_status_t status_of_error(enum error_code code)
{
    switch (code) {
    case ERROR_INVALID:
    case ERROR_INVALID_JSON:
        return HTTP_STATUS_BAD_REQUEST;
    case ERROR_UNAUTHENTICATED:
        return HTTP_STATUS_UNAUTHORIZED;
    case ERROR_FORBIDDEN:
        return HTTP_STATUS_FORBIDDEN;
    case ERROR_NOT_FOUND:
    case ERROR_TOPIC_NOT_FOUND:
    case ERROR_CONSUMER_NOT_FOUND:
    case ERROR_USER_NOT_FOUND:
        return HTTP_STATUS_NOT_FOUND;
    case ERROR_TIMEOUT:
        return HTTP_STATUS_REQUEST_TIMEOUT;
    case ERROR_TOPIC_EXISTS:
    case ERROR_TOPIC_NAME_COLLISION:
    case ERROR_CONSUMER_EXISTS:
    case ERROR_USER_EXISTS:
    case ERROR_CONFLICT:
        return HTTP_STATUS_CONFLICT;
    case ERROR_PRECONDITION:
        return HTTP_STATUS_PRECONDITION_FAILED;
    case ERROR_LEASE_GONE:
    case ERROR_OFFSET_GONE:
        return HTTP_STATUS_GONE;
    case ERROR_TOO_LARGE:
        return HTTP_STATUS_PAYLOAD_TOO_LARGE;
    case ERROR_UNSUPPORTED_MEDIA:
        return HTTP_STATUS_UNSUPPORTED_MEDIA_TYPE;
    case ERROR_TOO_MANY_REQUESTS:
        return HTTP_STATUS_TOO_MANY_REQUESTS;
    case ERROR_CANCELLED:
    case ERROR_IO:
    case ERROR_CORRUPT:
    case ERROR_NEWER_FORMAT:
        return HTTP_STATUS_INTERNAL_SERVER_ERROR;
    case ERROR_BUSY:
    case ERROR_UNAVAILABLE:
    case ERROR_OWNER_DOWN:
    case ERROR_DRAINING:
    case ERROR_OUTCOME_UNKNOWN:
        return HTTP_STATUS_SERVICE_UNAVAILABLE;
    case ERROR_MOVED:
        return HTTP_STATUS_MISDIRECTED_REQUEST;
    case ERROR_UNANSWERED:
    case ERROR_REMOTE_FAILED:
        return HTTP_STATUS_BAD_GATEWAY;
    case ERROR_DISK_FULL:
    case ERROR_TOPIC_FULL:
        return HTTP_STATUS_INSUFFICIENT_STORAGE;
    case ERROR_NONE:
        break;
    }
    UNREACHABLE();
}

bool status_invites_retry(enum error_code code)
{
    return code == ERROR_BUSY || code == ERROR_UNAVAILABLE || code == ERROR_TOO_MANY_REQUESTS ||
           code == ERROR_OWNER_DOWN || code == ERROR_DRAINING;
}

void status_append_error(struct buffer *out, const struct error *error)
{
    buffer_append(out, SLICE("\"error\":"));
    json_write_string(out, slice_of_string(error->message));
    buffer_append(out, SLICE(",\"code\":"));
    json_write_string(out, slice_of_string(error_code_name(error->code)));
}
