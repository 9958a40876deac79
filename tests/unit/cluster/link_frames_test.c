#include "base/wire.h"
#include "cluster/link/connection.h"
#include "unit/cluster/link_fixture.h"

/* Bytes that differ from place to place. */
static char *make_noise(size_t size)
{
    char *noise = g_malloc(size + sizeof(uint64_t));
    for (size_t at = 0; at < size; at += sizeof(uint64_t))
        wire_store_u64(noise + at, at * UINT64_C(0x9e3779b97f4a7c15));
    return noise;
}

static struct slice frame_at(const struct rig_ear *ear, size_t index)
{
    size_t size = 0;
    const void *data = g_bytes_get_data(ear->frames->pdata[index], &size);
    return slice_of(data, size);
}

TEST(frames_of_every_size_arrive_whole_and_in_order_on_their_own_channel)
{
    static const size_t sizes[] = {0,     1,   16379, 16384, 3, 65536, PEERS_MAX_FRAME_BYTES,
                                   70000, MIB, 0,     5};
    enum {
        COUNT = 3000
    };
    RIG(rig);
    struct rig_node *one = RIG_START(&rig, .id = 1);
    struct rig_node *two = RIG_START(&rig, .id = 2);
    rig_link(one, two);
    g_autofree char *noise = make_noise(PEERS_MAX_FRAME_BYTES + COUNT);
    struct slice sent[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        sent[i] = slice_of(noise + i, i < G_N_ELEMENTS(sizes) ? sizes[i] : i * 7 % 300);
        rig_send(one, i % 2, 2, sent[i]);
        rig_send(two, CHANNEL_BROKER, 1, slice_of(noise + i, 8));
        if (i % 100 == 99)
            rig_turn(&rig);
    }
    RIG_AWAIT(&rig, two->ears[1].frames->len == COUNT / 2 && one->ears[0].frames->len == COUNT);
    for (size_t i = 0; i < COUNT; i++) {
        EXPECT(slice_equal(frame_at(&two->ears[i % 2], i / 2), sent[i]));
        EXPECT(slice_equal(frame_at(&one->ears[0], i), slice_of(noise + i, 8)));
    }
    EXPECT_EQUAL(rig_backlog_bytes(one, 2), 0);
    EXPECT(links_statistics(one->links).sent_bytes_total > PEERS_MAX_FRAME_BYTES);
    EXPECT_EQUAL(links_statistics(one->links).sent_bytes_total,
                 links_statistics(two->links).received_bytes_total);
}

TEST(frames_are_the_same_wherever_the_bytes_are_cut)
{
    static const char *const bodies[] = {"first", "", "the third and longest", ""};
    struct buffer wire = {0};
    for (unsigned i = 0; i < G_N_ELEMENTS(bodies); i++)
        framing_append(&wire, 200 + i, SLICE(""), slice_of_string(bodies[i]));
    for (size_t step = 1; step <= wire.size; step++) {
        struct buffer partial = {0};
        size_t count = 0;
        for (size_t at = 0; at < wire.size; at += step) {
            struct slice input = slice_of(wire.data + at, MIN(step, wire.size - at));
            struct framing_frame frame;
            while (count < G_N_ELEMENTS(bodies) &&
                   framing_take(&input, &partial, &frame) == FRAMING_WHOLE) {
                EXPECT_EQUAL(frame.kind, 200 + count);
                EXPECT_TEXT(frame.body, bodies[count++]);
            }
        }
        EXPECT_EQUAL(count, G_N_ELEMENTS(bodies));
        buffer_free(&partial);
    }
    buffer_free(&wire);
}

TEST(a_declared_size_costs_no_memory_until_its_bytes_come)
{
    char start[100] = {0};
    wire_store_u32(start, PEERS_MAX_FRAME_BYTES);
    struct slice input = slice_of(start, sizeof start);
    struct buffer partial = {0};
    struct framing_frame frame;
    EXPECT_EQUAL(framing_take(&input, &partial, &frame), FRAMING_NEEDS_MORE);
    EXPECT(partial.capacity <= 2 * sizeof start);
    buffer_free(&partial);
}

struct backlog_probe {
    struct timer timer;
    struct rig_node *node;
    uint64_t backlog_bytes;
};

static void note_backlog(struct timer *timer)
{
    struct backlog_probe *probe = CONTAINER_OF(timer, struct backlog_probe, timer);
    probe->backlog_bytes = rig_backlog_bytes(probe->node, 2);
}

TEST(the_frames_of_a_turn_wait_for_one_another_and_leave_before_its_commit)
{
    RIG(rig);
    struct rig_node *one = RIG_START(&rig, .id = 1);
    rig_link(one, RIG_START(&rig, .id = 2));
    struct backlog_probe early = {.timer.fire = note_backlog, .node = one};
    struct backlog_probe late = {.timer.fire = note_backlog, .node = one, .backlog_bytes = 1};
    timer_start_this_turn(&one->runtime, &early.timer, TURN_DECIDE);
    timer_start_this_turn(&one->runtime, &late.timer, TURN_COMMIT);
    for (size_t i = 0; i < 10; i++)
        rig_send(one, CHANNEL_BROKER, 2, SLICE("abc"));
    rig_turn_node(one);
    EXPECT_EQUAL(early.backlog_bytes, 10 * (FRAMING_HEADER_BYTES + strlen("abc")));
    EXPECT_EQUAL(late.backlog_bytes, 0);
}

TEST(a_channel_is_linked_only_once_both_ends_listen_to_it)
{
    RIG(rig);
    struct rig_node *one = RIG_START(&rig, .id = 1);
    struct rig_node *two = RIG_START(&rig, .id = 2, .is_broker_late = true);
    rig_link(one, two);
    rig_pass(&rig, SECOND_MS);
    EXPECT(links_is_up(one->links, 2) && !one->ears[CHANNEL_BROKER].is_linked[2]);
    rig_send(one, CHANNEL_BROKER, 2, SLICE("dropped"));
    rig_send(one, CHANNEL_BROKER, 3, SLICE("for nobody"));

    rig_listen(two, CHANNEL_BROKER);
    EXPECT(!two->ears[CHANNEL_BROKER].is_linked[1]);
    RIG_AWAIT(&rig, one->ears[CHANNEL_BROKER].is_linked[2]);
    rig_send(one, CHANNEL_BROKER, 2, SLICE("heard"));
    RIG_AWAIT(&rig, two->ears[CHANNEL_BROKER].frames->len > 0);
    EXPECT_TEXT(frame_at(&two->ears[CHANNEL_BROKER], 0), "heard");
}

TEST(a_peer_that_reads_nothing_delays_no_other_and_is_dropped_at_the_bound)
{
    RIG(rig);
    struct rig_node *one = RIG_START(&rig, .id = 1);
    struct rig_node *slow = RIG_START(&rig, .id = 2);
    struct rig_node *quick = RIG_START(&rig, .id = 3);
    rig_link(slow, one);
    rig_link(quick, one);
    slow->is_paused = true;

    g_autofree char *noise = make_noise(8 * MIB);
    uint64_t largest_bytes = 0;
    for (size_t round = 1; links_is_up(one->links, 2); round++) {
        EXPECT(round < 64);
        rig_send(one, CHANNEL_BROKER, 2, slice_of(noise, 8 * MIB));
        EXPECT(one->ears[CHANNEL_BROKER].is_linked[2]);
        largest_bytes = MAX(largest_bytes, rig_backlog_bytes(one, 2));
        rig_send(one, CHANNEL_BROKER, 3, SLICE("prompt"));
        RIG_AWAIT(&rig, quick->ears[CHANNEL_BROKER].frames->len == round);
    }
    assert_in_range(largest_bytes, CONNECTION_MAX_BACKLOG_BYTES - 8 * MIB,
                    CONNECTION_MAX_BACKLOG_BYTES + FRAMING_HEADER_BYTES);
    EXPECT_CONTAINS(rig_log(one), "too far behind");
}
