#include "base/buffer.h"
#include "base/split.h"
#include "base/wire.h"
#include "unit/test.h"

TEST(a_buffer_keeps_its_contents_as_it_grows)
{
    struct buffer buffer = {0};
    for (int i = 0; i < 10000; i++)
        buffer_append_byte(&buffer, (char)(i % 127));
    EXPECT_EQUAL(buffer.size, 10000);
    EXPECT(buffer.capacity < 2 * buffer.size);
    for (int i = 0; i < 10000; i++)
        EXPECT_EQUAL(buffer.data[i], i % 127);
    buffer_free(&buffer);
}

TEST(a_buffer_takes_numbers_and_formats_and_can_be_handed_on)
{
    struct buffer buffer = {0};
    buffer_append_decimal(&buffer, 0);
    buffer_printf(&buffer, "<%s>", "x");
    buffer_append(&buffer, (struct slice){0});
    buffer_append_decimal(&buffer, UINT64_MAX);
    struct buffer taken = buffer_take(&buffer);
    EXPECT(buffer.data == NULL && buffer.size == 0);
    EXPECT_TEXT(buffer_slice(&taken), "0<x>18446744073709551615");
    buffer_free(&taken);
}

TEST(a_slice_splits_at_the_first_separator)
{
    struct slice text = SLICE("a::b");
    EXPECT_TEXT(slice_take_until(&text, ':'), "a");
    EXPECT_TEXT(slice_take_until(&text, ':'), "");
    EXPECT(!slice_take_prefix(&text, SLICE("bc")));
    EXPECT_TEXT(slice_take_until(&text, ':'), "b");
    EXPECT_EQUAL(text.size, 0);
}

TEST(the_wire_format_is_little_endian)
{
    struct buffer out = {0};
    wire_put_u64(&out, UINT64_C(0x0807060504030201));
    wire_put_varint(&out, 300);
    wire_put_bytes(&out, SLICE("hi"));
    EXPECT_TEXT(buffer_slice(&out), "\1\2\3\4\5\6\7\10\xac\2\2hi");
    buffer_free(&out);
}

TEST(a_varint_of_any_width_reads_back)
{
    struct buffer out = {0};
    for (int bits = 0; bits < 64; bits++) {
        wire_put_varint(&out, UINT64_C(1) << bits);
        wire_put_varint(&out, UINT64_MAX >> bits);
    }
    struct wire_reader reader = {.rest = buffer_slice(&out)};
    for (int bits = 0; bits < 64; bits++) {
        EXPECT_EQUAL(wire_get_varint(&reader), UINT64_C(1) << bits);
        EXPECT_EQUAL(wire_get_varint(&reader), UINT64_MAX >> bits);
    }
    EXPECT(wire_finished(&reader));
    buffer_free(&out);
}

TEST(a_record_cut_anywhere_fails_to_read)
{
    struct slice record = SLICE("12345678\xac\2\2hi");
    for (size_t size = 0; size <= record.size; size++) {
        struct wire_reader reader = {.rest = slice_of(record.data, size)};
        wire_get_u64(&reader);
        wire_get_varint(&reader);
        wire_get_bytes(&reader);
        EXPECT_EQUAL(wire_finished(&reader), size == record.size);
    }
}

TEST(a_varint_too_long_for_its_type_fails_to_read)
{
    struct wire_reader wide = {.rest = SLICE("\x80\x80\x80\x80\x10")};
    wire_get_varint32(&wide);
    EXPECT(wide.failed);
    struct wire_reader endless = {.rest = SLICE("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01")};
    wire_get_varint(&endless);
    EXPECT(endless.failed);
}
