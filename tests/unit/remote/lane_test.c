#include "remote/lane.h"

#include "store/headers.h"
#include "unit/test.h"

#include <glib.h>

static void add(struct record_lane *lane, struct message message)
{
    struct buffer text = {0};
    lane_encode(lane, &message, &text);
    lane_add(lane, &message, buffer_slice(&text));
    buffer_free(&text);
}

static void expect_batch(struct record_lane *lane, uint64_t now_ms, const char *elements)
{
    struct buffer body = {0};
    lane_drop_expired(lane, now_ms);
    lane_begin_batch(lane, LANE_MAX_BATCH_RECORDS, now_ms, &body);
    lane_note_unsent(lane);
    g_autofree char *json = g_strdelimit(g_strdup_printf("{'messages':[%s]}", elements), "'", '"');
    EXPECT_TEXT(buffer_slice(&body), json);
    buffer_free(&body);
}

static void expect_encoding(struct message message, bool with_options, const char *expected)
{
    struct record_lane lane;
    lane_init(&lane, with_options, 0);
    add(&lane, message);
    expect_batch(&lane, 0, expected);
    lane_clear(&lane);
}

static void fill(struct record_lane *lane, uint64_t count, size_t size)
{
    g_autofree char *text = g_strnfill(size, '1');
    lane_init(lane, false, 0);
    for (uint64_t offset = 0; offset < count; offset++)
        lane_add(lane, &(struct message){.offset = offset}, slice_of(text, size));
}

/* Returns the size of its body. */
static size_t begin_batch(struct record_lane *lane)
{
    struct buffer body = {0};
    lane_begin_batch(lane, LANE_MAX_BATCH_RECORDS, 0, &body);
    size_t size = body.size;
    buffer_free(&body);
    return size;
}

TEST(only_a_bare_json_value_goes_as_it_is)
{
    expect_encoding((struct message){.payload = SLICE("[1.50, 2]")}, true, "{'payload':[1.50, 2]}");
    expect_encoding((struct message){.payload = SLICE("1\n"), .is_json = true}, true,
                    "{'payload':'MQo=','payload_encoding':'base64'}");
    expect_encoding((struct message){.payload = SLICE("1,2"), .key = SLICE("\xff")}, true,
                    "{'payload':'MSwy','payload_encoding':'base64',"
                    "'key':'/w==','key_encoding':'base64'}");
}

TEST(only_a_dray_target_gets_the_id_and_the_clients_headers)
{
    struct buffer headers = {0};
    headers_put(&headers, &(struct header){.name = SLICE("dray-reason"), .value = SLICE("x")});
    headers_put(&headers, &(struct header){.name = SLICE("trace"), .value = SLICE("t")});
    struct message message = {
        .payload = SLICE("1"), .id = SLICE("i"), .headers = buffer_slice(&headers)};
    expect_encoding(message, true, "{'payload':1,'id':'i','headers':{'trace':'t'}}");
    expect_encoding(message, false, "{'payload':1}");
    expect_encoding((struct message){.payload = SLICE("1"), .id = SLICE("\xff")}, true,
                    "{'payload':1}");
    buffer_free(&headers);
}

TEST(a_time_to_live_runs_on_while_its_record_waits)
{
    struct record_lane lane;
    lane_init(&lane, true, 100);
    add(&lane, (struct message){.payload = SLICE("0"), .expires_ms = 3000});
    add(&lane, (struct message){.payload = SLICE("1"), .expires_ms = 2000});
    add(&lane, (struct message){.payload = SLICE("2")});
    expect_batch(&lane, 2099, "{'payload':0,'ttl_ms':1001},{'payload':1,'ttl_ms':1},{'payload':2}");
    expect_batch(&lane, 2100, "{'payload':0,'ttl_ms':1000},{'payload':2}");
    expect_batch(&lane, 3100, "{'payload':2}");
    lane_clear(&lane);
    expect_encoding((struct message){.payload = SLICE("1"), .expires_ms = 5}, false,
                    "{'payload':1}");
}

TEST(a_batch_keeps_to_its_limits_but_a_large_record_goes_alone)
{
    static const struct {
        uint64_t count;
        size_t size;
        uint32_t expected;
    } cases[] = {{1500, 10, 1000}, {200, 10 * KIB, 95}, {2, 2 * MIB, 1}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct record_lane lane;
        fill(&lane, cases[i].count, cases[i].size);
        begin_batch(&lane);
        EXPECT_EQUAL(lane.out, cases[i].expected);
        lane_note_stored(&lane);
        EXPECT_EQUAL(lane_first(&lane)->offset, cases[i].expected);
        lane_clear(&lane);
        EXPECT_EQUAL(lane.held_bytes, 0);
    }
}

TEST(time_outs_halve_a_batch_down_to_64_kib_and_successes_restore_it)
{
    static const uint64_t limits_kib[] = {960, 480, 240, 120, 64, 64};
    struct record_lane lane;
    fill(&lane, 20000, KIB - 3);
    for (size_t i = 0; i < G_N_ELEMENTS(limits_kib); i++) {
        EXPECT_EQUAL(begin_batch(&lane) / KIB, limits_kib[i] - 1);
        lane_note_slow(&lane);
    }
    while (begin_batch(&lane) < 900 * KIB)
        lane_note_stored(&lane);
    lane_clear(&lane);
}

/* Returns how many batches it took. */
static int track_down(uint64_t bad_offset, bool is_named)
{
    struct record_lane lane;
    fill(&lane, 100, 1);
    int batches = 0;
    for (bool is_found = false; !is_found; batches++) {
        begin_batch(&lane);
        uint64_t index = bad_offset - lane_first(&lane)->offset;
        if (index >= lane.out)
            lane_note_stored(&lane);
        else
            is_found = lane_note_refused(&lane, is_named ? (int)index : -1);
    }
    EXPECT_EQUAL(lane_first(&lane)->offset, bad_offset);

    lane_drop_first(&lane);
    if (lane.count > 0)
        begin_batch(&lane);
    EXPECT_EQUAL(lane.out, 99 - bad_offset);
    lane_clear(&lane);
    return batches;
}

TEST(a_refusal_is_narrowed_to_one_record_and_all_before_it_are_sent)
{
    for (uint64_t bad_offset = 0; bad_offset < 100; bad_offset++) {
        EXPECT(track_down(bad_offset, true) <= 3);
        EXPECT(track_down(bad_offset, false) <= 9);
    }
}

TEST(a_culprit_that_is_not_in_the_batch_blames_nothing)
{
    struct record_lane lane;
    fill(&lane, 10, 1);
    begin_batch(&lane);
    EXPECT(!lane_note_refused(&lane, 10));
    begin_batch(&lane);
    EXPECT_EQUAL(lane.out, 5);
    lane_clear(&lane);
}
