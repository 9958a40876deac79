/* fault.h: the errors of the SQS API, and the one place where Dray's own become them. */
#pragma once

#include "base/error.h"

#include <llhttp.h>

enum sqs_fault_type {
    SQS_ACCESS_DENIED,
    SQS_BATCH_ENTRY_IDS_NOT_DISTINCT,
    SQS_BATCH_REQUEST_TOO_LONG,
    SQS_EMPTY_BATCH_REQUEST,
    SQS_INCOMPLETE_SIGNATURE,
    SQS_INTERNAL_ERROR,
    SQS_INVALID_ACTION,
    SQS_INVALID_ADDRESS,
    SQS_INVALID_ATTRIBUTE_NAME,
    SQS_INVALID_ATTRIBUTE_VALUE,
    SQS_INVALID_BATCH_ENTRY_ID,
    SQS_INVALID_CLIENT_TOKEN_ID,
    SQS_INVALID_MESSAGE_CONTENTS,
    SQS_INVALID_PARAMETER_VALUE,
    SQS_MISSING_AUTHENTICATION_TOKEN,
    SQS_MISSING_PARAMETER,
    SQS_OVER_LIMIT,
    SQS_QUEUE_DOES_NOT_EXIST,
    SQS_QUEUE_NAME_EXISTS,
    SQS_RECEIPT_HANDLE_IS_INVALID,
    SQS_REQUEST_THROTTLED,
    SQS_REQUEST_TIMEOUT,
    SQS_RESOURCE_NOT_FOUND,
    SQS_SERVICE_UNAVAILABLE,
    SQS_SIGNATURE_DOES_NOT_MATCH,
    SQS_TOO_MANY_ENTRIES_IN_BATCH_REQUEST,
    SQS_UNSUPPORTED_OPERATION,
    SQS_FAULT_TYPE_COUNT,
};

struct sqs_fault {
    enum sqs_fault_type type;
    enum error_code cause; /* the same in Dray's own words, for the audit trail */
    char message[512];     /* may be cut short, and may quote any bytes of a request */
};

/* How clients know a type. */
struct sqs_fault_names {
    const char *type; /* in JSON */
    const char *code; /* in XML, in a batch's results, and in the header of a JSON answer */
    llhttp_status_t status;
};

struct sqs_fault_names sqs_fault_names(enum sqs_fault_type type);

static inline bool sqs_fault_is_senders(enum sqs_fault_type type)
{
    return sqs_fault_names(type).status < HTTP_STATUS_INTERNAL_SERVER_ERROR;
}

/* These three fill `fault` and return false. */
bool sqs_fault_set(struct sqs_fault *fault, enum sqs_fault_type type, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool sqs_fault_from_error(struct sqs_fault *fault, const struct error *error);
bool sqs_fault_no_queue(struct sqs_fault *fault);
