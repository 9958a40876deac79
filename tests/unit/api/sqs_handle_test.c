#include "api/sqs/handle.h"

#include "unit/test.h"

static const struct sqs_handle example = {
    .topic_id = 7,
    .receipt = {UINT32_MAX, UINT64_MAX - 1, INT64_MAX, DEFAULT_CONSUMER_ID},
    .received_ms = UINT64_C(1800000000000),
};

TEST(a_handle_is_read_back_whole_and_only_for_its_topic)
{
    struct buffer text = {0};
    struct sqs_handle handle;
    struct sqs_fault fault;
    sqs_handle_append(&text, &example);
    EXPECT(sqs_handle_parse(buffer_slice(&text), 7, &handle, &fault));
    EXPECT_EQUAL(handle.receipt.partition, example.receipt.partition);
    EXPECT_EQUAL(handle.receipt.offset, example.receipt.offset);
    EXPECT_EQUAL(handle.receipt.nonce, example.receipt.nonce);
    EXPECT_EQUAL(handle.received_ms, example.received_ms);
    EXPECT(!sqs_handle_parse(buffer_slice(&text), 8, &handle, &fault));
    EXPECT_EQUAL(fault.type, SQS_RECEIPT_HANDLE_IS_INVALID);
    buffer_free(&text);
}

TEST(a_handle_that_is_cut_or_has_any_byte_changed_is_invalid)
{
    struct buffer text = {0};
    struct sqs_handle handle;
    struct sqs_fault fault;
    sqs_handle_append(&text, &example);
    for (size_t i = 0; i < text.size; i++) {
        EXPECT(!sqs_handle_parse(slice_of(text.data, i), 7, &handle, &fault));
        char original = text.data[i];
        for (int byte = 0; byte <= UINT8_MAX; byte++) {
            text.data[i] = (char)byte;
            EXPECT_EQUAL(sqs_handle_parse(buffer_slice(&text), 7, &handle, &fault),
                         text.data[i] == original);
        }
        text.data[i] = original;
    }
    buffer_free(&text);
}
