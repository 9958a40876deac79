#include "api/sqs/fault.h"

#include "base/assert.h"

#include <glib.h>

#define OLD_PREFIX "AWS.SimpleQueueService."

/* Most codes are the type's own name, with or without the prefix. */
#define PLAIN(name, status)                                                                        \
    {                                                                                              \
        name, name, HTTP_STATUS_##status                                                           \
    }
#define PREFIXED(name)                                                                             \
    {                                                                                              \
        name, OLD_PREFIX name, HTTP_STATUS_BAD_REQUEST                                             \
    }

static const struct sqs_fault_names names[SQS_FAULT_TYPE_COUNT] = {
    [SQS_ACCESS_DENIED] = PLAIN("AccessDenied", FORBIDDEN),
    [SQS_BATCH_ENTRY_IDS_NOT_DISTINCT] = PREFIXED("BatchEntryIdsNotDistinct"),
    [SQS_BATCH_REQUEST_TOO_LONG] = PREFIXED("BatchRequestTooLong"),
    [SQS_EMPTY_BATCH_REQUEST] = PREFIXED("EmptyBatchRequest"),
    [SQS_INCOMPLETE_SIGNATURE] = PLAIN("IncompleteSignature", BAD_REQUEST),
    [SQS_INTERNAL_ERROR] = PLAIN("InternalError", INTERNAL_SERVER_ERROR),
    [SQS_INVALID_ACTION] = PLAIN("InvalidAction", BAD_REQUEST),
    [SQS_INVALID_ADDRESS] = PLAIN("InvalidAddress", NOT_FOUND),
    [SQS_INVALID_ATTRIBUTE_NAME] = PLAIN("InvalidAttributeName", BAD_REQUEST),
    [SQS_INVALID_ATTRIBUTE_VALUE] = PLAIN("InvalidAttributeValue", BAD_REQUEST),
    [SQS_INVALID_BATCH_ENTRY_ID] = PREFIXED("InvalidBatchEntryId"),
    [SQS_INVALID_CLIENT_TOKEN_ID] = PLAIN("InvalidClientTokenId", FORBIDDEN),
    [SQS_INVALID_MESSAGE_CONTENTS] = PLAIN("InvalidMessageContents", BAD_REQUEST),
    [SQS_INVALID_PARAMETER_VALUE] = {"InvalidParameterValueException", "InvalidParameterValue",
                                     HTTP_STATUS_BAD_REQUEST},
    [SQS_MISSING_AUTHENTICATION_TOKEN] = PLAIN("MissingAuthenticationToken", FORBIDDEN),
    [SQS_MISSING_PARAMETER] = {"MissingRequiredParameterException", "MissingParameter",
                               HTTP_STATUS_BAD_REQUEST},
    [SQS_OVER_LIMIT] = PLAIN("OverLimit", FORBIDDEN),
    [SQS_QUEUE_DOES_NOT_EXIST] = {"QueueDoesNotExist", OLD_PREFIX "NonExistentQueue",
                                  HTTP_STATUS_BAD_REQUEST},
    [SQS_QUEUE_NAME_EXISTS] = {"QueueNameExists", "QueueAlreadyExists", HTTP_STATUS_BAD_REQUEST},
    [SQS_RECEIPT_HANDLE_IS_INVALID] = PLAIN("ReceiptHandleIsInvalid", NOT_FOUND),
    [SQS_REQUEST_THROTTLED] = PLAIN("RequestThrottled", FORBIDDEN),
    [SQS_REQUEST_TIMEOUT] = PLAIN("RequestTimeout", BAD_REQUEST),
    [SQS_RESOURCE_NOT_FOUND] = PLAIN("ResourceNotFoundException", NOT_FOUND),
    [SQS_SERVICE_UNAVAILABLE] = PLAIN("ServiceUnavailable", SERVICE_UNAVAILABLE),
    [SQS_SIGNATURE_DOES_NOT_MATCH] = PLAIN("SignatureDoesNotMatch", FORBIDDEN),
    [SQS_TOO_MANY_ENTRIES_IN_BATCH_REQUEST] = PREFIXED("TooManyEntriesInBatchRequest"),
    [SQS_UNSUPPORTED_OPERATION] = PREFIXED("UnsupportedOperation"),
};

struct sqs_fault_names sqs_fault_names(enum sqs_fault_type type)
{
    ASSERT(type < SQS_FAULT_TYPE_COUNT && names[type].type != NULL);
    return names[type];
}

/* For a fault that the adapter has found itself. */
static enum error_code cause_of(enum sqs_fault_type type)
{
    switch (type) {
    case SQS_ACCESS_DENIED:
        return ERROR_FORBIDDEN;
    case SQS_QUEUE_DOES_NOT_EXIST:
        return ERROR_TOPIC_NOT_FOUND;
    case SQS_QUEUE_NAME_EXISTS:
        return ERROR_TOPIC_EXISTS;
    case SQS_RESOURCE_NOT_FOUND:
        return ERROR_NOT_FOUND;
    case SQS_UNSUPPORTED_OPERATION:
        return ERROR_CONFLICT;
    default:
        return ERROR_INVALID;
    }
}

bool sqs_fault_set(struct sqs_fault *fault, enum sqs_fault_type type, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fault->type = type;
    fault->cause = cause_of(type);
    g_vsnprintf(fault->message, sizeof fault->message, format, arguments);
    va_end(arguments);
    return false;
}

/* There is no default, so that the compiler names any code that is added without a type. */
static enum sqs_fault_type type_of(enum error_code code)
{
    switch (code) {
    case ERROR_INVALID:
    case ERROR_INVALID_JSON:
    case ERROR_TOO_LARGE:
    case ERROR_UNSUPPORTED_MEDIA:
    case ERROR_CONSUMER_EXISTS:
    case ERROR_USER_EXISTS:
    case ERROR_CONFLICT:
    case ERROR_LEASE_GONE:
    case ERROR_OFFSET_GONE:
        return SQS_INVALID_PARAMETER_VALUE;
    case ERROR_UNAUTHENTICATED:
        return SQS_INVALID_CLIENT_TOKEN_ID;
    case ERROR_FORBIDDEN:
        return SQS_ACCESS_DENIED;
    case ERROR_TIMEOUT:
        return SQS_REQUEST_TIMEOUT;
    case ERROR_NOT_FOUND:
    case ERROR_USER_NOT_FOUND:
        return SQS_RESOURCE_NOT_FOUND;
    case ERROR_TOPIC_NOT_FOUND:
        return SQS_QUEUE_DOES_NOT_EXIST;
    case ERROR_TOPIC_EXISTS:
    case ERROR_TOPIC_NAME_COLLISION:
        return SQS_QUEUE_NAME_EXISTS;
    case ERROR_CONSUMER_NOT_FOUND:
    case ERROR_PRECONDITION:
        return SQS_UNSUPPORTED_OPERATION;
    case ERROR_TOO_MANY_REQUESTS:
        return SQS_REQUEST_THROTTLED;
    case ERROR_BUSY:
    case ERROR_UNAVAILABLE:
    case ERROR_DISK_FULL:
    case ERROR_TOPIC_FULL:
    case ERROR_OWNER_DOWN:
    case ERROR_REMOTE_FAILED:
    case ERROR_MOVED:
    case ERROR_DRAINING:
    case ERROR_OUTCOME_UNKNOWN:
    case ERROR_UNANSWERED:
        return SQS_SERVICE_UNAVAILABLE;
    case ERROR_CANCELLED:
    case ERROR_IO:
    case ERROR_CORRUPT:
    case ERROR_NEWER_FORMAT:
        return SQS_INTERNAL_ERROR;
    case ERROR_NONE:
        break;
    }
    UNREACHABLE();
}

bool sqs_fault_from_error(struct sqs_fault *fault, const struct error *error)
{
    if (error->code == ERROR_TOPIC_NOT_FOUND)
        return sqs_fault_no_queue(fault);
    sqs_fault_set(fault, type_of(error->code), "%s", error->message);
    fault->cause = error->code;
    return false;
}

/* Some clients match this text rather than the code. */
bool sqs_fault_no_queue(struct sqs_fault *fault)
{
    return sqs_fault_set(fault, SQS_QUEUE_DOES_NOT_EXIST, "The specified queue does not exist.");
}
