#include "unit/cluster/link_actor.h"

static void turn_at_random(GRand *random, struct rig_node *one, struct rig_node *two, int count)
{
    while (count-- > 0)
        rig_turn_node(g_rand_boolean(random) ? one : two);
}

static void forget_all(struct rig_node *node, uint64_t removed)
{
    links_set_members(node->links, NULL, 0, &removed, removed != 0);
}

TEST(two_nodes_that_dial_at_once_get_one_link_however_their_turns_fall)
{
    RIG(rig);
    struct rig_node *one = RIG_START(&rig, .id = 1);
    struct rig_node *two = RIG_START(&rig, .id = 2);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t round = 1; round <= 150; round++) {
        rig_aim(one, two);
        rig_aim(two, one);
        turn_at_random(random, one, two, 60);
        RIG_AWAIT(&rig, rig_are_linked(one, two));
        rig_pass(&rig, 1);
        EXPECT(rig_are_linked(one, two));
        EXPECT_EQUAL(one->ears[CHANNEL_CLUSTER].links_total, round);
        EXPECT_EQUAL(two->ears[CHANNEL_CLUSTER].links_total, round);

        forget_all(one, 2);
        forget_all(two, 1);
        rig_turn(&rig);
    }
    EXPECT_EQUAL(rig_refusals(one) + rig_refusals(two), 0);
}

TEST(a_node_that_comes_back_is_linked_again_within_the_longest_backoff)
{
    RIG(rig);
    struct rig_node *one = RIG_START(&rig, .id = 1);
    struct rig_node *two = RIG_START(&rig, .id = 2);
    rig_link(one, two);
    rig_close(two);
    RIG_AWAIT(&rig, !links_is_up(one->links, 2));
    rig_pass(&rig, 40 * SECOND_MS);
    EXPECT_EQUAL(links_silence_ms(one->links, 2), 40 * SECOND_MS);
    EXPECT_CONTAINS(rig_log(one), "connection refused");

    two = RIG_START(&rig, .id = 2, .port = two->port);
    RIG_AWAIT_WITHIN(&rig, 1200, rig_are_linked(one, two));
    EXPECT(links_silence_ms(one->links, 2) < SECOND_MS);
}

static enum verdict link_as(struct actor *actor, struct rig_node *node, uint64_t run,
                            uint64_t serial)
{
    struct greeting hello = actor_hello(node);
    hello.run = run;
    hello.serial = serial;
    actor_greet(actor, actor_prove(actor, hello));
    return actor_hear_verdict(actor);
}

TEST(a_later_connection_replaces_a_link_at_once_and_a_leftover_one_does_not)
{
    RIG(rig);
    struct rig_node *node = RIG_START(&rig, .id = 1);
    ACTOR first = actor_dial(node);
    EXPECT_EQUAL(link_as(&first, node, 10, 5), VERDICT_WELCOME);
    ACTOR leftover = actor_dial(node);
    EXPECT_EQUAL(link_as(&leftover, node, 10, 4), VERDICT_NOT_NEEDED);
    EXPECT(!actor_is_cut_off(&first));

    ACTOR later = actor_dial(node);
    EXPECT_EQUAL(link_as(&later, node, 10, 6), VERDICT_WELCOME);
    RIG_AWAIT(&rig, actor_is_cut_off(&first));
    ACTOR restarted = actor_dial(node);
    EXPECT_EQUAL(link_as(&restarted, node, 11, 1), VERDICT_WELCOME);
    RIG_AWAIT(&rig, actor_is_cut_off(&later));
}

TEST(an_idle_link_stays_up_and_a_silent_one_goes_down_on_time)
{
    RIG(rig);
    struct rig_node *one = RIG_START(&rig, .id = 1);
    struct rig_node *two = RIG_START(&rig, .id = 2);
    rig_link(one, two);
    rig_pass(&rig, 30 * SECOND_MS);
    EXPECT(rig_are_linked(one, two));
    EXPECT_EQUAL(one->ears[CHANNEL_BROKER].links_total, 1);

    two->is_paused = true;
    RIG_AWAIT_WITHIN(&rig, PEERS_SILENCE_MS + 300, !links_is_up(one->links, 2));
    EXPECT(links_silence_ms(one->links, 2) >= PEERS_SILENCE_MS);
    EXPECT(!one->ears[CHANNEL_BROKER].is_linked[2]);
    EXPECT_CONTAINS(rig_log(one), "gone silent");

    rig_pass(&rig, 10 * SECOND_MS);
    two->is_paused = false;
    RIG_AWAIT_WITHIN(&rig, 2 * SECOND_MS, rig_are_linked(one, two));
}

TEST(our_own_pause_is_not_taken_for_the_silence_of_others)
{
    RIG(rig);
    struct rig_node *one = RIG_START(&rig, .id = 1);
    struct rig_node *two = RIG_START(&rig, .id = 2);
    rig_link(one, two);
    rig.now_ms += HOUR_MS;
    EXPECT(links_silence_ms(one->links, 2) < SECOND_MS);
    rig_pass(&rig, SECOND_MS);
    EXPECT(rig_are_linked(one, two));

    /* Even at the brink, what has arrived is read before the link is judged. */
    two->is_paused = true;
    RIG_AWAIT_WITHIN(&rig, PEERS_SILENCE_MS, links_silence_ms(one->links, 2) >= 2900);
    rig.now_ms += HOUR_MS;
    rig_turn_node(two);
    rig_turn_node(one);
    EXPECT(links_is_up(one->links, 2));
    EXPECT_EQUAL(one->ears[CHANNEL_BROKER].links_total, 1);
}

TEST(a_member_is_found_by_name_by_ipv6_and_at_a_new_address)
{
    RIG(rig);
    struct rig_node *one = RIG_START(&rig, .id = 1);
    struct rig_node *named = RIG_START(&rig, .id = 2);
    struct rig_node *other = RIG_START(&rig, .id = 3);
    rig_aim(one, &(struct rig_node){.id = 2, .address = "no port"});
    rig_pass(&rig, SECOND_MS);
    EXPECT_CONTAINS(rig_log(one), "write host:port");
    links_set_members(one->links, &(struct link_target){2, other->address, NULL}, 1, NULL, 0);
    RIG_AWAIT(&rig, rig_refusals(one) > 0);
    EXPECT_CONTAINS(rig_log(one), "meant to reach node 2, but that address is node 3's");

    snprintf(named->address, sizeof named->address, "localhost:%u", named->port);
    rig_link(one, named);

    other = RIG_START(&rig, .id = 3, .host = "::1");
    if (other->links != NULL) /* a machine may have no IPv6 */
        rig_link(one, other);
    EXPECT(rig_are_linked(one, named));
}

TEST(a_node_is_linked_only_once_it_has_entered_its_cluster)
{
    RIG(rig);
    struct rig_node *one = RIG_START(&rig, .id = 1);
    struct rig_node *two = RIG_START(&rig, .id = 2, .is_outside = true);
    rig_aim(one, two);
    rig_aim(two, one);
    rig_pass(&rig, SECOND_MS);
    EXPECT(!links_is_up(one->links, 2));
    links_enter(two->links, RIG_CLUSTER);
    RIG_AWAIT(&rig, rig_are_linked(one, two));
    EXPECT_EQUAL(rig_refusals(one) + rig_refusals(two), 0);
}

TEST(a_removed_node_is_cut_off_and_told_so_once_also_after_a_restart)
{
    RIG(rig);
    struct rig_node *one = RIG_START(&rig, .id = 1);
    struct rig_node *two = RIG_START(&rig, .id = 2);
    rig_link(two, one);
    forget_all(one, 2);
    EXPECT(one->ears[CHANNEL_BROKER].is_linked[2]);
    rig_pass(&rig, 5 * SECOND_MS);
    EXPECT(!links_is_up(one->links, 2) && !links_is_up(two->links, 1));
    EXPECT_EQUAL(two->disownments_total, 1);

    two = RIG_START(&rig, .id = 2);
    rig_aim(two, one);
    RIG_AWAIT(&rig, two->disownments_total == 1);
    EXPECT_CONTAINS(rig_log(one), "node 2 has been removed");
    EXPECT_CONTAINS(rig_log(two), "node 2 has been removed");
    EXPECT_EQUAL(one->ears[CHANNEL_BROKER].links_total, 1);
}

/* Has `node` link, send, relay and ask, with `other` doing the same, for at most `turns`. */
static void do_everything(struct rig_node *node, struct rig_node *other, size_t turns)
{
    struct rig_outcome outcomes[4] = {0};
    struct rig_node *nodes[] = {node, other};
    snprintf(other->address, sizeof other->address, "localhost:%u", other->port);
    for (size_t i = 0; i < 2; i++) {
        rig_aim(nodes[i], nodes[1 - i]);
        rig_ask(nodes[i], nodes[1 - i]->address, &outcomes[i]);
        rig_dial_raft(nodes[i], nodes[1 - i]->id, &outcomes[2 + i]);
    }
    for (size_t turn = 0; turn < turns && node->links != NULL; turn++) {
        rig_send(node, CHANNEL_BROKER, other->id, SLICE("out"));
        rig_send(other, CHANNEL_BROKER, node->id, SLICE("in"));
        if (other->request != NULL)
            join_request_answer(g_steal_pointer(&other->request), SLICE("yes"));
        rig_turn(node->rig);
    }
    rig_close(node);
    RIG_AWAIT(node->rig, outcomes[1].is_done && !links_is_up(other->links, node->id));
    rig_close(other);
    for (size_t i = 0; i < G_N_ELEMENTS(outcomes); i++)
        rig_outcome_clear(&outcomes[i]);
}

/* The rig fails on a callback after the close, and on a handle or timer that is left. */
TEST(links_may_be_closed_after_any_turn_or_inside_any_callback)
{
    for (size_t moment = 0; moment < 14; moment++) {
        RIG(rig);
        do_everything(RIG_START(&rig, .id = 1), RIG_START(&rig, .id = 2), moment);
        struct rig_node *node = RIG_START(&rig, .id = 2);
        node->close_at_callback = moment + 1;
        do_everything(node, RIG_START(&rig, .id = 1), SIZE_MAX);
        EXPECT_EQUAL(node->callbacks_total, moment + 1);
    }
}
