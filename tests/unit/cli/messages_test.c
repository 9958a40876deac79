#include "cli/display.h"
#include "cli/outgoing.h"
#include "cli/settle.h"
#include "unit/test.h"

TEST(only_a_payload_that_is_exactly_one_json_value_is_sent_as_it_is)
{
    struct outgoing batch = {0};
    const char *const payloads[] = {"{\"a\": 1.50}", " 1", "1 ", "1 2", "hi"};
    for (size_t i = 0; i < G_N_ELEMENTS(payloads); i++)
        outgoing_add(&batch, slice_of_string(payloads[i]), &(struct envelope){0});
    EXPECT_TEXT(outgoing_finish(&batch),
                "{\"messages\":[{\"payload\":{\"a\": 1.50}},"
                "{\"payload_encoding\":\"base64\",\"payload\":\"IDE=\"},"
                "{\"payload_encoding\":\"base64\",\"payload\":\"MSA=\"},"
                "{\"payload_encoding\":\"base64\",\"payload\":\"MSAy\"},"
                "{\"payload_encoding\":\"base64\",\"payload\":\"aGk=\"}]}");

    outgoing_add(&batch, SLICE("1"),
                 &(struct envelope){.key = SLICE("\xff"), .has_partition = true});
    EXPECT_TEXT(outgoing_finish(&batch), "{\"messages\":[{\"key_encoding\":\"base64\","
                                         "\"key\":\"/w==\",\"partition\":0,\"payload\":1}]}");
    outgoing_free(&batch);
}

TEST(an_answer_is_decoded_whatever_the_order_of_its_fields)
{
    struct incoming batch = {0};
    EXPECT(incoming_decode(
        &batch,
        SLICE("{\"next_offset\":9,\"new\":[],\"messages\":[ {\"payload\":\"aGk=\",\"offset\":7,"
              "\"key\":\"a\\tb\",\"payload_encoding\":\"base64\",\"partition\":2},"
              "{\"payload\":{\"offset\": 1e2},\"receipt_handle\":\"0:0:5\"} ]}\n"),
        &(struct error){0}));
    EXPECT_EQUAL(batch.count, 2);
    EXPECT_EQUAL(batch.next_offset, 9);
    EXPECT_EQUAL(batch.messages[0].partition, 2);
    EXPECT_EQUAL(batch.messages[0].offset, 7);
    EXPECT_TEXT(batch.messages[0].key, "a\tb");
    EXPECT_TEXT(batch.messages[0].payload, "hi");
    EXPECT_TEXT(batch.messages[1].payload, "{\"offset\": 1e2}");
    EXPECT_TEXT(batch.messages[1].json,
                "{\"payload\":{\"offset\": 1e2},\"receipt_handle\":\"0:0:5\"}");
    incoming_free(&batch);
}

TEST(a_damaged_answer_yields_no_messages)
{
    const char *const answers[] = {
        "<html>",
        "{}",
        "{\"messages\":[{\"payload\":1},",
        "{\"messages\":[{\"payload\":1},{}]}",
        "{\"messages\":[{\"payload\":\"!\",\"payload_encoding\":\"base64\"}]}",
        "{\"messages\":[{\"payload\":1,\"key\":2}]}",
    };
    struct incoming batch = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(answers); i++) {
        EXPECT(!incoming_decode(&batch, slice_of_string(answers[i]), &(struct error){0}));
        EXPECT_EQUAL(batch.count, 0);
    }
    incoming_free(&batch);
}

TEST(a_handle_counts_as_settled_only_if_the_answer_says_so)
{
    struct slice answer =
        SLICE("{\"results\":[{\"status\":204},{\"status\":410,\"error\":\"204\"}]}");
    EXPECT_EQUAL(settle_count_refused(answer, 2), 1);
    EXPECT_EQUAL(settle_count_refused(answer, 3), 2);
    EXPECT_EQUAL(settle_count_refused(SLICE("ok"), 2), 2);
}

static void expect_line(enum display_style style, const char *ending)
{
    struct incoming_message message = {
        .partition = 1,
        .offset = 5,
        .deliveries = 2,
        .key = SLICE("\x1b]0;k\a"),
        .payload = SLICE("é\x1b[2J\n\xc2\x9b"),
        .json = SLICE("{\"payload\":\n\"é\x7f\xc2\x9b\xe2\x80\x8f\xf3\xa0\x80\x81\"}"),
    };
    struct buffer line = {0};
    display_append(&line, style, &message);
    size_t skipped = style == DISPLAY_TEXT ? strlen("1970-01-01 00:00:00") : 0;
    EXPECT_TEXT(slice_after(buffer_slice(&line), skipped), ending);
    buffer_free(&line);
}

TEST(only_exact_bytes_carry_control_codes)
{
    expect_line(DISPLAY_BYTES, "é\x1b[2J\n\xc2\x9b\n");
    expect_line(DISPLAY_PAYLOAD, "é\\x1b[2J\\x0a\\xc2\\x9b\n");
    expect_line(DISPLAY_TEXT, "  1:5  delivery=2  key=\\x1b]0;k\\x07  é\\x1b[2J\\x0a\\xc2\\x9b\n");
    expect_line(DISPLAY_JSON, "{\"payload\": \"é\\u007f\\u009b\\u200f\\udb40\\udc01\"}\n");
}
