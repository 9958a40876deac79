#include "api/sqs/handle.h"

#include "base/base64.h"

#include <xxhash.h>

enum {
    AT_TOPIC = 8,
    AT_OFFSET = 16,
    AT_NONCE = 24,
    AT_TIME = 32,
    AT_PARTITION = 40,
    AT_VERSION = 44,
    HANDLE_BYTES = 45, /* a multiple of 3, so that every character of the text counts */
    TEXT_BYTES = HANDLE_BYTES / 3 * 4,
    VERSION = 1,
};

static uint64_t check_of(const char bytes[static HANDLE_BYTES])
{
    return XXH3_64bits(bytes + AT_TOPIC, HANDLE_BYTES - AT_TOPIC);
}

void sqs_handle_append(struct buffer *out, const struct sqs_handle *handle)
{
    char bytes[HANDLE_BYTES];
    wire_store_u64(bytes + AT_TOPIC, handle->topic_id);
    wire_store_u64(bytes + AT_OFFSET, handle->receipt.offset);
    wire_store_u64(bytes + AT_NONCE, handle->receipt.nonce);
    wire_store_u64(bytes + AT_TIME, handle->received_ms);
    wire_store_u32(bytes + AT_PARTITION, handle->receipt.partition);
    bytes[AT_VERSION] = VERSION;
    wire_store_u64(bytes, check_of(bytes));
    base64_append(out, slice_of(bytes, sizeof bytes));
}

bool sqs_handle_parse(struct slice text, uint64_t topic_id, struct sqs_handle *handle,
                      struct sqs_fault *fault)
{
    char room[TEXT_BYTES];
    struct slice bytes;
    if (text.size != TEXT_BYTES || !base64_decode(text, room, &bytes) ||
        bytes.size != HANDLE_BYTES || bytes.data[AT_VERSION] != VERSION ||
        wire_load_u64(bytes.data) != check_of(bytes.data))
        return sqs_fault_set(fault, SQS_RECEIPT_HANDLE_IS_INVALID,
                             "The receipt handle \"%.*s\" is not one that a receive gave.",
                             SLICE_FORMAT(slice_of(text.data, MIN(text.size, TEXT_BYTES))));
    *handle = (struct sqs_handle){
        .topic_id = wire_load_u64(bytes.data + AT_TOPIC),
        .receipt = {wire_load_u32(bytes.data + AT_PARTITION), wire_load_u64(bytes.data + AT_OFFSET),
                    wire_load_u64(bytes.data + AT_NONCE), DEFAULT_CONSUMER_ID},
        .received_ms = wire_load_u64(bytes.data + AT_TIME),
    };
    return handle->topic_id == topic_id ||
           sqs_fault_set(fault, SQS_RECEIPT_HANDLE_IS_INVALID,
                         "The receipt handle is from another queue, or from an earlier one of this "
                         "name.");
}
