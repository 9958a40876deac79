#include "unit/cluster/link_fixture.h"

TEST(a_question_to_join_is_answered_even_after_longer_than_the_silence_limit)
{
    RIG(rig);
    struct rig_node *member = RIG_START(&rig, .id = 1);
    struct rig_node *joiner = RIG_START(&rig, .id = 2, .is_outside = true);
    struct rig_outcome outcome;
    rig_ask(joiner, member->address, &outcome);
    RIG_AWAIT(&rig, member->request != NULL);
    assert_string_equal(member->question, "may I?");
    rig_pass(&rig, 2 * PEERS_SILENCE_MS);
    join_request_answer(g_steal_pointer(&member->request), SLICE("welcome"));
    RIG_AWAIT(&rig, outcome.is_done);
    EXPECT_EQUAL(outcome.failure.code, ERROR_NONE);
    assert_string_equal(outcome.answer, "welcome");
    EXPECT(!links_is_up(member->links, 2));
}

TEST(an_unanswered_question_fails_on_time_and_may_still_be_answered)
{
    RIG(rig);
    struct rig_node *member = RIG_START(&rig, .id = 1);
    struct rig_outcome outcome;
    rig_ask(RIG_START(&rig, .id = 2, .is_outside = true), member->address, &outcome);
    RIG_AWAIT(&rig, member->request != NULL);
    RIG_AWAIT_WITHIN(&rig, 10 * SECOND_MS, outcome.is_done);
    EXPECT_CONTAINS(outcome.failure.message, "did not answer in time");
    rig_pass(&rig, SECOND_MS);
    join_request_answer(g_steal_pointer(&member->request), SLICE("late"));
    rig_pass(&rig, SECOND_MS);
    assert_string_equal(outcome.answer, "");
}

static void expect_failure(struct rig_node *joiner, const char *address, const char *cause)
{
    struct rig_outcome outcome;
    rig_ask(joiner, address, &outcome);
    RIG_AWAIT(joiner->rig, outcome.is_done);
    EXPECT_CONTAINS(outcome.failure.message, cause);
}

TEST(a_question_that_cannot_be_put_fails_with_the_cause)
{
    RIG(rig);
    struct rig_node *member = RIG_START(&rig, .id = 1, .secret = "the secret of other people");
    struct rig_node *joiner = RIG_START(&rig, .id = 2, .is_outside = true);
    expect_failure(joiner, member->address, "wrong secret");
    EXPECT(member->request == NULL);
    expect_failure(joiner, joiner->address, "not a member of a cluster yet");
    expect_failure(joiner, "127.0.0.1", "write host:port");
    expect_failure(joiner, "::1:7943", "in brackets");
    rig_close(member);
    expect_failure(joiner, member->address, "connection refused");
}
