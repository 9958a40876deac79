/* handle.h: a receipt handle, which is the base64 of these. Integers are little-endian.
 *
 *   offset  size
 *        0     8  XXH3 of the rest
 *        8     8  topic id
 *       16     8  offset
 *       24     8  nonce
 *       32     8  time of the receive, Unix milliseconds
 *       40     4  partition
 *       44     1  version
 *
 * The check tells a handle from other text. It is no secret: the nonce is what cannot be guessed.
 */
#pragma once

#include "api/sqs/fault.h"
#include "broker/command.h"

struct sqs_handle {
    uint64_t topic_id;
    struct receipt receipt; /* of the default consumer */
    uint64_t received_ms;
};

void sqs_handle_append(struct buffer *out, const struct sqs_handle *handle);

/* Fails with SQS_RECEIPT_HANDLE_IS_INVALID, as it does for a handle of another topic. */
bool sqs_handle_parse(struct slice text, uint64_t topic_id, struct sqs_handle *handle,
                      struct sqs_fault *fault);
