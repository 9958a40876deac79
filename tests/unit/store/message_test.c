#include "store/message.h"
#include "unit/test.h"

#include <glib.h>

enum {
    SALT = 0x5a17,
    FIELDS_POSITION = 26, /* in a record with no key */
};

static void encode(struct buffer *out, uint64_t offset, struct slice payload, uint64_t salt)
{
    message_encode(&(struct message){.offset = offset, .time_ms = 9, .payload = payload}, salt,
                   out);
}

/* A bit for each offset that is left once the damage has been dropped. */
static unsigned surviving_offsets(struct buffer *records)
{
    message_drop_damage(records, SALT);
    unsigned offsets = 0;
    for (struct slice rest = buffer_slice(records); rest.size > 0;)
        offsets |= 1U << message_record_offset(message_record_take(&rest));
    buffer_free(records);
    return offsets;
}

TEST(a_message_comes_back_as_it_was)
{
    g_autofree char *key = g_strnfill(MESSAGE_MAX_KEY_BYTES, 'k');
    struct message sent = {.offset = 41,
                           .time_ms = 1800000000123,
                           .payload = SLICE("\0\xff{"),
                           .key = slice_of_string(key),
                           .id = SLICE("order-7"),
                           .headers = SLICE("\1a\0\1b"),
                           .expires_ms = 1800000005000,
                           .due_ms = 1800000001000,
                           .origin = {UINT64_MAX, 300, 107},
                           .has_audience = true,
                           .is_json = true};
    struct buffer record = {0};
    message_encode(&sent, SALT, &record);
    EXPECT_EQUAL(record.size, message_record_size(&sent));

    struct message read;
    struct error error;
    EXPECT(message_decode(buffer_slice(&record), &read, &error));
    EXPECT_EQUAL(read.offset, sent.offset);
    EXPECT_EQUAL(read.time_ms, sent.time_ms);
    EXPECT(slice_equal(read.key, sent.key) && slice_equal(read.payload, sent.payload));
    EXPECT(slice_equal(read.id, sent.id) && slice_equal(read.headers, sent.headers));
    EXPECT_EQUAL(read.expires_ms, sent.expires_ms);
    EXPECT_EQUAL(read.due_ms, sent.due_ms);
    EXPECT(read.origin.topic_id == UINT64_MAX && read.origin.consumer_id == 300 &&
           read.origin.partition == 107);
    EXPECT(read.has_audience && read.audience == 0);
    EXPECT(read.is_json);
    buffer_free(&record);
}

TEST(any_flipped_bit_costs_only_its_own_record)
{
    struct buffer one = {0};
    encode(&one, 0, SLICE("parcel"), SALT);
    for (size_t bit = 0; bit < 8 * one.size; bit++) {
        struct buffer records = {0};
        for (uint64_t offset = 0; offset < 3; offset++)
            encode(&records, offset, SLICE("parcel"), SALT);
        ((unsigned char *)records.data)[one.size + bit / 8] ^= 1U << bit % 8;
        EXPECT_EQUAL(surviving_offsets(&records), 1U << 0 | 1U << 2);
    }
    buffer_free(&one);
}

TEST(a_payload_that_looks_like_a_record_is_never_taken_for_one)
{
    struct buffer forged = {0};
    encode(&forged, 5, SLICE("invented"), SALT + 1);
    struct buffer records = {0};
    encode(&records, 0, buffer_slice(&forged), SALT);
    encode(&records, 1, SLICE("parcel"), SALT);
    records.data[0] ^= 1;
    EXPECT_EQUAL(surviving_offsets(&records), 1U << 1);
    buffer_free(&forged);
}

static bool decode_with_field(char tag, struct error *error)
{
    struct buffer record = {0};
    encode(&record, 0, SLICE("?\1vparcel"), SALT);
    record.data[FIELDS_POSITION] = 3; /* the payload's first three bytes become one field */
    record.data[FIELDS_POSITION + 1] = tag;
    struct message message;
    bool decoded = message_decode(buffer_slice(&record), &message, error);
    if (decoded)
        EXPECT_TEXT(message.payload, "parcel");
    buffer_free(&record);
    return decoded;
}

TEST(an_unknown_field_is_skipped_unless_it_is_required)
{
    struct error error;
    EXPECT(decode_with_field(100, &error));
    EXPECT(!decode_with_field(101, &error));
    EXPECT_EQUAL(error.code, ERROR_NEWER_FORMAT);
}
