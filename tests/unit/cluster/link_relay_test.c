#include "unit/cluster/link_actor.h"

#include <errno.h>

/* Returns the end that `to` was given. */
static int open_stream(struct rig_node *from, struct rig_node *to, struct rig_outcome *dialled)
{
    rig_outcome_clear(&to->accepted_stream);
    rig_dial_raft(from, to->id, dialled);
    RIG_AWAIT(from->rig, dialled->is_done && to->accepted_stream.is_done);
    EXPECT(dialled->socket >= 0);
    return to->accepted_stream.socket;
}

static bool has_ended(int socket)
{
    char byte = 0;
    ssize_t size = recv(socket, &byte, 1, MSG_DONTWAIT);
    return size == 0 || (size < 0 && errno != EAGAIN);
}

static void expect_passage(struct rig *rig, int from, int to)
{
    char text[8] = "";
    EXPECT_EQUAL(send(from, "vote", 4, 0), 4);
    RIG_AWAIT(rig, recv(to, text, sizeof text - 1, MSG_DONTWAIT) > 0);
    assert_string_equal(text, "vote");
}

TEST(both_ends_of_a_link_get_streams_though_only_one_knows_the_other)
{
    RIG(rig);
    struct rig_node *nodes[] = {RIG_START(&rig, .id = 1), RIG_START(&rig, .id = 2)};
    rig_link(nodes[0], nodes[1]);
    for (size_t i = 0; i < 2; i++) {
        struct rig_outcome dialled;
        int accepted = open_stream(nodes[i], nodes[1 - i], &dialled);
        rig_pass(&rig, 2 * PEERS_SILENCE_MS);
        expect_passage(&rig, dialled.socket, accepted);
        expect_passage(&rig, accepted, dialled.socket);
        rig_outcome_clear(&dialled);
        RIG_AWAIT(&rig, has_ended(accepted));
    }
}

TEST(a_stream_to_an_unknown_or_absent_node_fails_at_once)
{
    RIG(rig);
    struct rig_node *one = RIG_START(&rig, .id = 1);
    struct rig_node *two = RIG_START(&rig, .id = 2);
    rig_link(two, one);
    rig_close(two);
    for (size_t i = 0; i < 3; i++) {
        struct rig_outcome dialled;
        rig_dial_raft(one, i == 1 ? 3 : 2, &dialled);
        RIG_AWAIT(&rig, dialled.is_done);
        EXPECT_EQUAL(dialled.socket, -1);
        rig_aim(one, two);
    }
}

TEST(a_stream_that_is_not_read_pushes_back_and_loses_nothing)
{
    enum {
        PERIOD = 251,
        PIECE_BYTES = 200 * PERIOD
    };
    RIG(rig);
    struct rig_node *one = RIG_START(&rig, .id = 1);
    struct rig_node *two = RIG_START(&rig, .id = 2);
    rig_link(one, two);
    struct rig_outcome dialled;
    int accepted = open_stream(one, two, &dialled);

    char pattern[PIECE_BYTES + PERIOD];
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (char)(i % PERIOD);
    size_t sent_bytes = 0;
    for (size_t idle_turns = 0; idle_turns < 100; rig_turn(&rig)) {
        ssize_t size =
            send(dialled.socket, pattern + sent_bytes % PERIOD, PIECE_BYTES, MSG_DONTWAIT);
        idle_turns = size > 0 ? 0 : idle_turns + 1;
        sent_bytes += size > 0 ? (size_t)size : 0;
        EXPECT(sent_bytes < 64 * MIB); /* the kernel's buffers are most of this */
    }
    rig_pass(&rig, 2 * PEERS_SILENCE_MS);

    for (size_t read_bytes = 0; read_bytes < sent_bytes;) {
        char piece[PIECE_BYTES];
        ssize_t size = 0;
        RIG_AWAIT(&rig, (size = recv(accepted, piece, sizeof piece, MSG_DONTWAIT)) > 0);
        EXPECT(memcmp(piece, pattern + read_bytes % PERIOD, (size_t)size) == 0);
        read_bytes += (size_t)size;
    }
    expect_passage(&rig, dialled.socket, accepted);
    rig_outcome_clear(&dialled);
}

TEST(streams_end_with_their_link)
{
    RIG(rig);
    struct rig_node *one = RIG_START(&rig, .id = 1);
    ACTOR link = actor_dial(one);
    ACTOR stream = actor_dial(one);
    struct greeting hello = actor_hello(one);
    actor_greet(&link, actor_prove(&link, hello));
    hello.purpose = PURPOSE_RAFT;
    actor_greet(&stream, actor_prove(&stream, hello));
    RIG_AWAIT(&rig, one->accepted_stream.is_done);
    EXPECT_EQUAL(actor_hear_verdict(&link), VERDICT_WELCOME);
    SSL_shutdown(link.ssl);
    RIG_AWAIT(&rig, has_ended(one->accepted_stream.socket) && actor_is_cut_off(&stream));
}

TEST(a_stream_with_no_link_ends_when_its_peer_goes_silent)
{
    RIG(rig);
    struct rig_node *one = RIG_START(&rig, .id = 1);
    ACTOR stream = actor_dial(one);
    struct greeting hello = actor_hello(one);
    hello.purpose = PURPOSE_RAFT;
    actor_greet(&stream, actor_prove(&stream, hello));
    RIG_AWAIT(&rig, one->accepted_stream.is_done);
    RIG_AWAIT_WITHIN(&rig, PEERS_SILENCE_MS + 300, has_ended(one->accepted_stream.socket));
}

TEST(a_stream_ends_when_its_peer_goes_silent_or_is_removed)
{
    RIG(rig);
    struct rig_node *one = RIG_START(&rig, .id = 1);
    struct rig_node *two = RIG_START(&rig, .id = 2);
    struct rig_node *three = RIG_START(&rig, .id = 3);
    rig_link(one, two);
    rig_link(three, one);
    struct rig_outcome to_two;
    struct rig_outcome from_three;
    open_stream(one, two, &to_two);
    int accepted = open_stream(three, one, &from_three);

    two->is_paused = true;
    RIG_AWAIT_WITHIN(&rig, PEERS_SILENCE_MS + 300, has_ended(to_two.socket));
    EXPECT(!has_ended(accepted));
    links_set_members(one->links, NULL, 0, &three->id, 1);
    RIG_AWAIT(&rig, has_ended(accepted) && has_ended(from_three.socket));
    rig_outcome_clear(&to_two);
    rig_outcome_clear(&from_three);
}
