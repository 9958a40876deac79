#include "broker/outbox/delivery_format.h"

#include "queue/schedule.h"
#include "unit/test.h"

#include <glib.h>

#define MALFORMED UINT64_MAX

static struct buffer delivery_of(struct message message, uint64_t count)
{
    struct buffer question = {0};
    delivery_put_heading(&question, (struct delivery_heading){{7, 3}, .run = 9});
    for (message.offset = 0; message.offset < count; message.offset++)
        message_encode(&message, 0, &question);
    return question;
}

/* How many messages it has, or MALFORMED. */
static uint64_t count_in(struct slice question)
{
    struct delivery_heading heading;
    struct delivery_reader reader;
    if (!delivery_open(question, &heading, &reader))
        return MALFORMED;
    EXPECT(heading.partition.topic_id == 7 && heading.partition.index == 3 && heading.run == 9);
    uint64_t count = 0;
    for (struct message message; delivery_next(&reader, &message); count++)
        EXPECT_EQUAL(message.offset, count);
    return reader.records.failed ? MALFORMED : count;
}

static uint64_t count_taken(struct message message, uint64_t count)
{
    struct buffer question = delivery_of(message, count);
    uint64_t taken = count_in(buffer_slice(&question));
    buffer_free(&question);
    return taken;
}

TEST(a_delivery_holds_no_more_than_one_batch_can)
{
    g_autofree char *zeros = g_malloc0(MESSAGE_MAX_PAYLOAD_BYTES);
    struct message small = {.payload = SLICE("x")};
    struct message large = {.payload = slice_of(zeros, MESSAGE_MAX_PAYLOAD_BYTES)};
    EXPECT_EQUAL(count_taken(small, 0), 0);
    EXPECT_EQUAL(count_taken(small, DELIVERY_MAX_MESSAGES), DELIVERY_MAX_MESSAGES);
    EXPECT_EQUAL(count_taken(small, DELIVERY_MAX_MESSAGES + 1), MALFORMED);
    EXPECT_EQUAL(count_taken(large, 3), 3);
    EXPECT_EQUAL(count_taken(large, 4), MALFORMED);
}

TEST(a_message_that_no_produce_could_have_made_is_refused)
{
    g_autofree char *zeros = g_malloc0(MESSAGE_MAX_PAYLOAD_BYTES + 1);
    const struct message faulty[] = {
        {.payload = slice_of(zeros, MESSAGE_MAX_PAYLOAD_BYTES + 1)},
        {.payload = SLICE("x"), .key = slice_of(zeros, MESSAGE_MAX_KEY_BYTES + 1)},
        {.payload = SLICE("x"), .id = slice_of(zeros, MESSAGE_MAX_ID_BYTES + 1)},
        {.payload = SLICE("x"), .due_ms = SCHEDULE_MAX_DUE_MS + 1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(faulty); i++)
        EXPECT_EQUAL(count_taken(faulty[i], 1), MALFORMED);
}

TEST(a_delivery_that_is_cut_within_a_message_is_refused)
{
    struct message message = {.payload = SLICE("parcel"), .key = SLICE("k"), .id = SLICE("i")};
    struct buffer question = delivery_of(message, 1);
    size_t heading_size = question.size - message_record_size(&message);
    for (size_t size = 0; size < question.size; size++)
        EXPECT_EQUAL(count_in(slice_of(question.data, size)), size == heading_size ? 0 : MALFORMED);
    buffer_free(&question);
}
