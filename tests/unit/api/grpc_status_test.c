#include "api/grpc/status.h"
#include "unit/test.h"

static bool encodes_as(struct slice text, const char *expected)
{
    struct buffer out = {0};
    grpc_append_message(&out, text);
    bool is_same = slice_equal(buffer_slice(&out), slice_of_string(expected));
    buffer_free(&out);
    return is_same;
}

TEST(a_grpc_message_is_a_valid_field_whatever_it_quotes)
{
    EXPECT(encodes_as(SLICE("no \"such\" queue"), "no \"such\" queue"));
    EXPECT(encodes_as(SLICE("100%\r\n\x7f"), "100%25%0D%0A%7F"));
    EXPECT(encodes_as(SLICE(" a b "), "%20a b%20"));
    EXPECT(encodes_as(SLICE("th\xc3\xa9"), "th%C3%A9"));
    EXPECT(encodes_as(SLICE("th\xc3"), "th%EF%BF%BD"));
}
