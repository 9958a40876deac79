#include "store/stamp.h"
#include "unit/test.h"

TEST(a_stamp_comes_back_from_its_record_whole)
{
    struct stamp stamp = {.sent_ms = UINT64_MAX,
                          .sender_id = UINT64_MAX - 1,
                          .sequence = UINT64_MAX - 2,
                          .earlier_deliveries = UINT32_MAX,
                          .first_delivered_ms = UINT64_MAX - 3,
                          .digest = "0123456789abcdef0123456789abcdef"};
    stamp_set_uuid(&stamp, 1, 2);
    char room[STAMP_MAX_BYTES];
    struct message message = {.payload = SLICE("x"), .stamp = stamp_encode_in(&stamp, room)};
    struct buffer record = {0};
    message_encode(&message, 7, &record);
    EXPECT_EQUAL(record.size, message_record_size(&message));

    struct error error;
    EXPECT(message_decode(buffer_slice(&record), &message, &error));
    struct stamp read = stamp_of(&message, 1, 0);
    assert_memory_equal(read.uuid, stamp.uuid, sizeof stamp.uuid);
    EXPECT(read.sent_ms == stamp.sent_ms && read.sender_id == stamp.sender_id &&
           read.sequence == stamp.sequence && read.earlier_deliveries == stamp.earlier_deliveries &&
           read.first_delivered_ms == stamp.first_delivered_ms);
    assert_string_equal(read.digest, stamp.digest);
    for (size_t size = 0; size < message.stamp.size; size++)
        EXPECT(!stamp_decode(slice_of(message.stamp.data, size), &read));
    buffer_free(&record);
}

TEST(a_message_without_a_stamp_gets_one_from_its_place_and_its_time)
{
    struct message message = {.offset = 5, .time_ms = 1234};
    struct message next = {.offset = 6, .time_ms = 1234};
    struct stamp stamp = stamp_of(&message, 9, 1);
    EXPECT_EQUAL(stamp.sent_ms, 1234);
    EXPECT(stamp.uuid[6] >> 4 == 4 && stamp.uuid[8] >> 6 == 2);

    struct stamp again = stamp_of(&message, 9, 1);
    assert_memory_equal(stamp.uuid, again.uuid, sizeof stamp.uuid);
    struct stamp others[] = {stamp_of(&next, 9, 1), stamp_of(&message, 8, 1),
                             stamp_of(&message, 9, 2)};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        assert_memory_not_equal(stamp.uuid, others[i].uuid, sizeof stamp.uuid);
}
