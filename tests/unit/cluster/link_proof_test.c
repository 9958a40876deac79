#include "base/wire.h"
#include "cluster/link/door.h"
#include "cluster/link/introduction.h"
#include "cluster/link/refusals.h"
#include "unit/cluster/link_actor.h"

#define OTHER_SECRET "another secret, just as long"

static void expect_refusal(struct rig_node *from, struct rig_node *to, const char *cause)
{
    rig_aim(from, to);
    RIG_AWAIT(from->rig, rig_refusals(from) > 0 && rig_refusals(to) > 0);
    EXPECT_CONTAINS(rig_log(from), cause);
    EXPECT_CONTAINS(rig_log(to), cause);
    EXPECT_EQUAL(from->callbacks_total + to->callbacks_total, 0);
}

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; *text != '\0'; text++)
        count += *text == '\n';
    return count;
}

TEST(a_short_secret_is_refused_with_advice)
{
    RIG(rig);
    EXPECT_CONTAINS(RIG_START(&rig, .id = 1, .secret = "123456789012345")->failure.message,
                    "the cluster secret: it has 15 bytes and needs at least 16");
    EXPECT_CONTAINS(RIG_START(&rig, .id = 1, .previous_secret = "short")->failure.message,
                    "the previous cluster secret");
    EXPECT(RIG_START(&rig, .id = 1, .secret = "1234567890123456")->links != NULL);
}

TEST(a_wrong_secret_is_counted_every_time_and_logged_seldom_at_both_ends)
{
    RIG(rig);
    struct rig_node *one = RIG_START(&rig, .id = 1);
    struct rig_node *two = RIG_START(&rig, .id = 2, .secret = OTHER_SECRET);
    expect_refusal(one, two, "wrong secret");
    rig_pass(&rig, REFUSALS_LOG_INTERVAL_MS + 2 * SECOND_MS);
    EXPECT(rig_refusals(one) >= 10 && rig_refusals(two) >= 10);
    EXPECT_EQUAL(count_lines(rig_log(one)), 2);
    EXPECT_EQUAL(count_lines(rig_log(two)), 2);
    EXPECT_CONTAINS(rig_log(two), "more like it");
}

TEST(a_node_with_a_previous_secret_links_both_ways_with_the_old_and_the_new)
{
    RIG(rig);
    static const char *const secrets[] = {RIG_SECRET, OTHER_SECRET};
    for (size_t i = 0; i < 4; i++) {
        struct rig_node *nodes[] = {
            RIG_START(&rig, .id = 1, .secret = OTHER_SECRET, .previous_secret = RIG_SECRET),
            RIG_START(&rig, .id = 2, .secret = secrets[i / 2]),
        };
        rig_link(nodes[i % 2], nodes[1 - i % 2]);
    }
}

TEST(a_node_of_another_cluster_is_refused_and_cannot_disown_us)
{
    RIG(rig);
    struct rig_node *one = RIG_START(&rig, .id = 1);
    struct rig_node *two = RIG_START(&rig, .id = 2, .cluster = 88);
    links_set_members(two->links, NULL, 0, &one->id, 1);
    expect_refusal(one, two, "node 1 belongs to cluster 77, and node 2 to cluster 88");
}

TEST(with_no_common_version_both_ranges_are_named_at_either_end)
{
    RIG(rig);
    struct rig_node *node = RIG_START(&rig, .id = 1);
    struct greeting newer = actor_hello(node);
    newer.newest_version = 9;
    ACTOR overlapping = actor_dial(node);
    actor_greet(&overlapping, actor_prove(&overlapping, newer));
    EXPECT_EQUAL(actor_hear_verdict(&overlapping), VERDICT_WELCOME);

    newer.oldest_version = 8;
    ACTOR caller = actor_dial(node);
    actor_greet(&caller, actor_prove(&caller, newer));
    EXPECT_EQUAL(actor_hear_verdict(&caller), VERDICT_NO_COMMON_VERSION);
    EXPECT_CONTAINS(rig_log(node), "node 4 speaks versions 8 to 9 of the peer protocol, and node 1 "
                                   "speaks 1 to 1");

    node = RIG_START(&rig, .id = 1);
    IDENTITY(identity, .name = "newer");
    ACTOR called = actor_be_dialled(node, identity);
    newer.verdict = VERDICT_NO_COMMON_VERSION;
    actor_greet(&called, actor_prove(&called, newer));
    RIG_AWAIT(&rig, rig_refusals(node) == 1);
    EXPECT_CONTAINS(rig_log(node),
                    "versions 1 to 1 of the peer protocol, and node 4 speaks 8 to 9");
}

TEST(a_proof_cannot_be_replayed_or_altered_and_its_refusal_gives_nothing_away)
{
    RIG(rig);
    struct rig_node *node = RIG_START(&rig, .id = 1);
    ACTOR member = actor_dial(node);
    struct actor_greeting recorded = actor_prove(&member, actor_hello(node));
    actor_greet(&member, recorded);
    EXPECT_EQUAL(actor_hear_verdict(&member), VERDICT_WELCOME);

    ACTOR replayer = actor_dial(node);
    actor_greet(&replayer, recorded);
    struct actor_greeting bare = {"DrayPeer"};
    bare.bytes[32] = VERDICT_WRONG_SECRET;
    struct actor_greeting heard = actor_hear(&replayer);
    assert_memory_equal(heard.bytes, bare.bytes, GREETING_BYTES);
    RIG_AWAIT(&rig, actor_is_cut_off(&replayer));

    ACTOR forger = actor_dial(node);
    struct actor_greeting altered = actor_prove(&forger, actor_hello(node));
    altered.bytes[79] ^= 1;
    actor_greet(&forger, altered);
    EXPECT_EQUAL(actor_hear_verdict(&forger), VERDICT_WRONG_SECRET);
    EXPECT(!actor_is_cut_off(&member));
}

TEST(a_proof_cannot_be_relayed_to_the_node_that_was_meant_or_reflected)
{
    RIG(rig);
    struct rig_node *node = RIG_START(&rig, .id = 1);
    struct rig_node *meant = RIG_START(&rig, .id = ACTOR_NODE);
    IDENTITY(identity, .name = "between");
    ACTOR called = actor_be_dialled(node, identity);
    struct actor_greeting hello = actor_hear(&called);

    ACTOR caller = actor_dial(meant);
    actor_greet(&caller, hello);
    EXPECT_EQUAL(actor_hear_verdict(&caller), VERDICT_WRONG_SECRET);

    actor_greet(&called, hello);
    RIG_AWAIT(&rig, actor_is_cut_off(&called));
    EXPECT_CONTAINS(rig_log(node), "wrong secret");
}

TEST(an_unproven_verdict_cannot_disown_a_node)
{
    RIG(rig);
    struct rig_node *node = RIG_START(&rig, .id = 1);
    IDENTITY(identity, .name = "stranger");
    ACTOR called = actor_be_dialled(node, identity);
    struct greeting answer = actor_hello(node);
    answer.verdict = VERDICT_REMOVED;
    struct actor_greeting forged = actor_prove(&called, answer);
    forged.bytes[80] ^= 1;
    actor_greet(&called, forged);
    RIG_AWAIT(&rig, rig_refusals(node) == 1);
    EXPECT_EQUAL(node->disownments_total, 0);
}

TEST(a_huge_declared_frame_is_refused_at_once_from_a_stranger_or_a_member)
{
    RIG(rig);
    struct rig_node *node = RIG_START(&rig, .id = 1);
    char header[FRAMING_HEADER_BYTES] = {0};
    wire_store_u32(header, PEERS_MAX_FRAME_BYTES + 1);
    ACTOR stranger = actor_dial(node);
    actor_write(&stranger, slice_of(header, sizeof header));
    RIG_AWAIT(&rig, actor_is_cut_off(&stranger));
    EXPECT_CONTAINS(rig_log(node), "does not speak Dray's peer protocol");

    ACTOR member = actor_dial(node);
    actor_greet(&member, actor_prove(&member, actor_hello(node)));
    actor_write(&member, slice_of(header, sizeof header));
    RIG_AWAIT(&rig, actor_is_cut_off(&member));
    EXPECT_CONTAINS(rig_log(node), "too large");
}

TEST(a_stranger_cannot_keep_tls_busy_in_place_of_a_proof)
{
    RIG(rig);
    struct rig_node *node = RIG_START(&rig, .id = 1);
    ACTOR stranger = actor_dial(node);
    for (size_t i = 0; i < 500; i++) {
        EXPECT(SSL_key_update(stranger.ssl, SSL_KEY_UPDATE_NOT_REQUESTED));
        EXPECT(SSL_do_handshake(stranger.ssl));
    }
    RIG_AWAIT(&rig, actor_is_cut_off(&stranger));
    EXPECT_CONTAINS(rig_log(node), "sent too much");
}

TEST(a_caller_without_tls_is_told_what_the_port_is_for)
{
    RIG(rig);
    struct rig_node *node = RIG_START(&rig, .id = 1);
    ACTOR browser = actor_knock(node, "127.0.0.1");
    EXPECT_EQUAL(send(browser.socket, "GET /", 5, 0), 5);
    char advice[128] = "";
    RIG_AWAIT(&rig, recv(browser.socket, advice, sizeof advice - 1, MSG_DONTWAIT) > 0);
    EXPECT_CONTAINS(advice, "cluster port");
    EXPECT_EQUAL(rig_refusals(node), 1);
}

TEST(a_crowd_from_one_address_displaces_only_itself_and_is_gone_in_seconds)
{
    enum {
        CROWD = 2 * DOOR_PLACES
    };
    RIG(rig);
    struct rig_node *node = RIG_START(&rig, .id = 1);
    ACTOR member = actor_knock(node, "127.0.0.1");
    struct actor crowd[CROWD];
    for (size_t i = 0; i < CROWD; i++)
        crowd[i] = actor_knock(node, "127.0.0.2");
    RIG_AWAIT(&rig, rig_refusals(node) == CROWD + 1 - DOOR_PLACES);
    EXPECT(actor_is_cut_off(&crowd[0]) && !actor_is_cut_off(&crowd[CROWD - 1]));

    actor_shake_hands(&member, true, NULL);
    actor_greet(&member, actor_prove(&member, actor_hello(node)));
    EXPECT_EQUAL(actor_hear_verdict(&member), VERDICT_WELCOME);

    RIG_AWAIT_WITHIN(&rig, INTRODUCTION_TIMEOUT_MS + 300, rig_refusals(node) == CROWD);
    for (size_t i = 0; i < CROWD; i++) {
        RIG_AWAIT(&rig, actor_is_cut_off(&crowd[i]));
        actor_close(&crowd[i]);
    }
}
