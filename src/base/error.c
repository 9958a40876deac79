#include "base/error.h"

#include <errno.h>
#include <glib.h>
#include <stdarg.h>
#include <stdio.h>

static const char *const code_names[] = {
    [ERROR_NONE] = "none",
    [ERROR_INVALID] = "invalid_request",
    [ERROR_INVALID_JSON] = "invalid_json",
    [ERROR_TOO_LARGE] = "too_large",
    [ERROR_UNSUPPORTED_MEDIA] = "unsupported_media_type",
    [ERROR_UNAUTHENTICATED] = "unauthenticated",
    [ERROR_FORBIDDEN] = "forbidden",
    [ERROR_TIMEOUT] = "request_timeout",
    [ERROR_NOT_FOUND] = "not_found",
    [ERROR_TOPIC_NOT_FOUND] = "topic_not_found",
    [ERROR_TOPIC_EXISTS] = "topic_exists",
    [ERROR_TOPIC_NAME_COLLISION] = "topic_name_collision",
    [ERROR_CONSUMER_NOT_FOUND] = "consumer_not_found",
    [ERROR_CONSUMER_EXISTS] = "consumer_exists",
    [ERROR_USER_NOT_FOUND] = "user_not_found",
    [ERROR_USER_EXISTS] = "user_exists",
    [ERROR_CONFLICT] = "conflict",
    [ERROR_PRECONDITION] = "precondition_failed",
    [ERROR_LEASE_GONE] = "lease_gone",
    [ERROR_OFFSET_GONE] = "offset_gone",
    [ERROR_TOO_MANY_REQUESTS] = "too_many_requests",
    [ERROR_BUSY] = "busy",
    [ERROR_UNAVAILABLE] = "unavailable",
    [ERROR_DISK_FULL] = "disk_full",
    [ERROR_TOPIC_FULL] = "topic_full",
    [ERROR_OWNER_DOWN] = "owner_down",
    [ERROR_REMOTE_FAILED] = "remote_failed",
    [ERROR_MOVED] = "partition_moved",
    [ERROR_DRAINING] = "draining",
    [ERROR_OUTCOME_UNKNOWN] = "outcome_unknown",
    [ERROR_UNANSWERED] = "unanswered",
    [ERROR_CANCELLED] = "cancelled",
    [ERROR_IO] = "io_error",
    [ERROR_CORRUPT] = "corrupt_data",
    [ERROR_NEWER_FORMAT] = "newer_format",
};

static void append_cause(struct error *error, const char *cause)
{
    g_strlcat(error->message, ": ", sizeof error->message);
    g_strlcat(error->message, cause, sizeof error->message);
}

bool error_set(struct error *error, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->code = code;
    return false;
}

static enum error_code code_for_errno(int number)
{
    if (number == ENOSPC || number == EDQUOT)
        return ERROR_DISK_FULL;
    return number == ENOENT ? ERROR_NOT_FOUND : ERROR_IO;
}

bool error_set_errno(struct error *error, int number, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    append_cause(error, g_strerror(number));
    error->code = code_for_errno(number);
    return false;
}

bool error_prefix(struct error *error, const char *format, ...)
{
    struct error cause = *error;
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    append_cause(error, cause.message);
    return false;
}

const char *error_code_name(enum error_code code)
{
    return code_names[code];
}

bool error_code_named(struct slice name, enum error_code *code)
{
    for (*code = 0; *code < G_N_ELEMENTS(code_names); ++*code) {
        if (slice_equal(name, slice_of_string(code_names[*code])))
            return true;
    }
    return false;
}
