#include "unit/queue/priority_fixture.h"

#include <math.h>

#define ACK(fixture, name, now_ms, ...) SETTLE(fixture, name, now_ms, .is_ack = true, __VA_ARGS__)
#define NACK(fixture, name, now_ms, ...) SETTLE(fixture, name, now_ms, .is_ack = false, __VA_ARGS__)

static void tend(struct fixture *fixture, uint64_t now_ms)
{
    priority_tend(fixture->set, now_ms, UINT32_MAX);
}

static void expect_signals(struct fixture *fixture, const char *signals)
{
    EXPECT_TEXT(buffer_slice(&fixture->signals), signals);
    fixture->signals.size = 0;
}

/* At 1000 ms, "w" waits, "p" is pulled until 1100, and "l" is locked until 1500. */
static void add_one_in_each_state(struct fixture *fixture)
{
    ADD(fixture, "l", 1000, .score = 1);
    ADD(fixture, "p", 1000, .score = 2);
    ADD(fixture, "w", 1000, .score = 3);
    EXPECT_TEXT(pull(fixture, 2, 1000), "l p");
    EXPECT(ACK(fixture, "l", 1000, .score = 1, .lock_ms = 500, .breakpoint = SLICE("page 2")));
}

/* Adding. */

TEST(a_score_of_zero_means_now_and_any_other_is_clamped)
{
    FIXTURE(fixture);
    EXPECT_EQUAL(ADD(fixture, "now", 1000, .score = 0), PRIORITY_CREATED);
    ADD(fixture, "low", 1000, .score = -INFINITY);
    ADD(fixture, "high", 1000, .score = INFINITY);
    EXPECT(message_of(fixture, "now").score == 1000);
    EXPECT(message_of(fixture, "low").score == 0);
    EXPECT(message_of(fixture, "high").score == PRIORITY_MAX_SCORE);
}

TEST(adding_again_renews_only_the_expiry_and_the_content_in_any_state)
{
    FIXTURE(fixture);
    add_one_in_each_state(fixture);
    for (const char *const *id = (const char *const[]){"w", "p", "l", NULL}; *id != NULL; id++) {
        struct priority_message old = message_of(fixture, *id);
        EXPECT_EQUAL(ADD(fixture, *id, 1010, .score = 99, .has_ttl = true, .ttl_ms = 5000,
                         .content = {(uint64_t) * *id, 7}),
                     PRIORITY_UPDATED);
        struct priority_message new = message_of(fixture, *id);
        EXPECT(new.state == old.state &&new.until_ms == old.until_ms);
        EXPECT(new.rank == old.rank &&new.score == old.score);
        EXPECT_EQUAL(new.diagnostics.acks, old.diagnostics.acks);
        EXPECT_EQUAL(new.expires_ms, 6010);
        EXPECT_EQUAL(new.content.size, 7);
    }
    EXPECT_TEXT(message_of(fixture, "l").breakpoint, "page 2");
}

TEST(an_add_that_alters_nothing_is_no_update_and_writes_nothing)
{
    FIXTURE(fixture);
    ADD(fixture, "a", 1000, .content = {5, 9});
    size_t runs = run_count(fixture);
    EXPECT_EQUAL(ADD(fixture, "a", 2000, .score = 4), PRIORITY_UNCHANGED);
    EXPECT_EQUAL(ADD(fixture, "a", 2000, .score = 1000, .rescores = true), PRIORITY_UNCHANGED);
    EXPECT_EQUAL(run_count(fixture), runs);
    EXPECT_EQUAL(message_of(fixture, "a").content.offset, 5);
}

TEST(a_rescore_moves_only_a_message_that_waits)
{
    FIXTURE(fixture);
    add_one_in_each_state(fixture);
    EXPECT_EQUAL(ADD(fixture, "w", 1000, .score = 9, .rescores = true), PRIORITY_UPDATED);
    EXPECT_EQUAL(ADD(fixture, "p", 1000, .score = 8, .rescores = true), PRIORITY_UNCHANGED);
    EXPECT_EQUAL(ADD(fixture, "l", 1000, .score = 7, .rescores = true), PRIORITY_UNCHANGED);
    EXPECT_EQUAL(ADD(fixture, "p", 1100, .score = 10, .rescores = true), PRIORITY_UPDATED);
    EXPECT_TEXT(peek(fixture, 9, 10, 1100), "w p");
}

TEST(the_longest_names_breakpoint_and_spans_are_kept)
{
    FIXTURE(fixture);
    g_autofree char *text = g_strnfill(PRIORITY_MAX_BREAKPOINT_BYTES, 'x');
    const char *id = text + PRIORITY_MAX_BREAKPOINT_BYTES - PRIORITY_MAX_NAME_BYTES;
    ADD(fixture, id, 1000, .has_ttl = true, .ttl_ms = UINT64_MAX);
    pull(fixture, 1, 1000);
    EXPECT(ACK(fixture, id, 1000, .lock_ms = UINT64_MAX, .breakpoint = slice_of_string(text)));
    priority_set_limit(fixture->set, slice_of_string(id), UINT64_MAX);

    FIXTURE(copy);
    replay(copy, fixture, 0, run_count(fixture));
    EXPECT_TEXT(message_of(copy, id).breakpoint, text);
    EXPECT_EQUAL(message_of(copy, id).until_ms, 1000 + PRIORITY_MAX_SPAN_MS);
    EXPECT_EQUAL(message_of(copy, id).expires_ms, 1000 + PRIORITY_MAX_SPAN_MS);
    EXPECT_EQUAL(priority_count(copy->set, slice_of_string(id)).max_elements, UINT64_MAX);
}

/* Pulling. */

TEST(the_lowest_rank_leaves_first_and_ties_go_by_the_bytes_of_the_id)
{
    FIXTURE(fixture);
    ADD(fixture, "future", 1000, .score = 5e12);
    for (const char *const *id = (const char *const[]){"é", "b", "ab", "a", "B", NULL}; *id != NULL;
         id++)
        ADD(fixture, *id, 1000, .score = 2);
    ADD(fixture, "z", 1000, .score = 1.5);
    EXPECT_TEXT(pull(fixture, 3, 1000), "z B a");
    EXPECT_TEXT(pull(fixture, 9, 1000), "ab b é future");
    EXPECT_TEXT(pull(fixture, 9, 1000), "");
}

TEST(bounds_are_inclusive_and_zero_is_none)
{
    FIXTURE(fixture);
    ADD(fixture, "0", 1000, .score = -1);
    ADD(fixture, "1", 1000, .score = 1);
    ADD(fixture, "2", 1000, .score = 2);
    ADD(fixture, "top", 1000, .score = 1e99);
    EXPECT_TEXT(peek(fixture, 1, 2, 1000), "1 2");
    EXPECT_TEXT(peek(fixture, 2, 0, 1000), "2 top");
    EXPECT_TEXT(peek(fixture, -5, 1, 1000), "0 1");
    EXPECT_TEXT(peek(fixture, 0, -1, 1000), "0");
    EXPECT_TEXT(peek(fixture, 1e200, 0, 1000), "top");
    EXPECT_TEXT(peek(fixture, 2, 1, 1000), "");
    EXPECT(priority_has_waiting(fixture->set, Q, (struct score_range){2, 2}));
    EXPECT(!priority_has_waiting(fixture->set, Q, (struct score_range){3, 9}));
}

TEST(a_pull_stops_at_its_bytes_but_always_takes_one)
{
    FIXTURE(fixture);
    for (uint32_t i = 0; i < 4; i++)
        ADD(fixture, numbered(i), 1000, .content = {i, 94});
    struct priority_selection selection = {.max = 9, .max_bytes = 1};
    EXPECT(priority_pull(fixture->set, Q, &selection, LEASE_MS, 1000, fixture->messages));
    EXPECT_EQUAL(fixture->messages->len, 1);
    selection.max_bytes = 200;
    EXPECT(priority_pull(fixture->set, Q, &selection, LEASE_MS, 1000, fixture->messages));
    EXPECT_TEXT(ids_of(fixture), "000000 000001 000002");
}

TEST(past_its_deadline_a_message_waits_at_rank_zero_and_keeps_its_score_and_counters)
{
    FIXTURE(fixture);
    ADD(fixture, "late", 1000, .score = 50);
    pull(fixture, 1, 1000);
    ADD(fixture, "early", 1000, .score = 1);
    EXPECT_EQUAL(priority_next_due_ms(fixture->set), 1100);
    tend(fixture, 1099);
    expect_signals(fixture, "");

    EXPECT(!ACK(fixture, "late", 1100, .score = 0));
    EXPECT_TEXT(pull(fixture, 1, 1100), "late");
    expect_signals(fixture, "timeout q/late;");
    struct priority_message message = message_of(fixture, "late");
    EXPECT(message.rank == 0 && message.score == 50);
    EXPECT_EQUAL(message.diagnostics.acks + message.diagnostics.nacks, 0);
}

TEST(a_pull_that_meets_a_crowd_of_due_or_expired_messages_works_in_slices)
{
    for (int expires = 0; expires < 2; expires++) {
        FIXTURE(fixture);
        for (uint32_t i = 0; i < 2500; i++)
            ADD(fixture, numbered(i), 1000, .has_ttl = expires, .ttl_ms = 1);
        if (!expires)
            pull(fixture, 2500, 1000);
        ADD(fixture, "last", 1001, .score = 0);

        struct priority_selection one = {.max = 1};
        GArray *messages = g_array_set_size(fixture->messages, 0);
        EXPECT(!priority_pull(fixture->set, Q, &one, LEASE_MS, 2000, messages));
        EXPECT(!priority_pull(fixture->set, Q, &one, LEASE_MS, 2000, messages));
        EXPECT(priority_pull(fixture->set, Q, &one, LEASE_MS, 2000, messages));
        EXPECT_TEXT(ids_of(fixture), expires ? "last" : "000000");
    }
}

TEST(giving_back_restores_the_rank_unless_the_lease_is_another)
{
    FIXTURE(fixture);
    ADD(fixture, "a", 1000, .score = 5);
    pull(fixture, 1, 1000);
    priority_give_back(fixture->set, Q, SLICE("a"), 1099);
    EXPECT_TEXT(peek(fixture, 0, 0, 1000), "");
    priority_give_back(fixture->set, Q, SLICE("a"), 1100);
    EXPECT_TEXT(peek(fixture, 5, 5, 1000), "a");
    expect_signals(fixture, "");
}

TEST(many_messages_of_one_score_leave_by_id_and_a_prefetch_of_them_writes_nothing)
{
    FIXTURE(fixture);
    struct priority_hint hints[70];
    for (uint32_t i = 0; i < 6000; i++) {
        ADD(fixture, numbered(i * 7919 % 6000), 1000, .score = 5);
        hints[i % 70] = (struct priority_hint){SLICE("000001"), i % 10};
    }
    size_t runs = run_count(fixture);
    priority_prefetch_all(fixture->set, Q, hints, G_N_ELEMENTS(hints));
    EXPECT_EQUAL(run_count(fixture), runs);
    for (uint32_t i = 0; i < 6000; i++)
        EXPECT_TEXT(pull(fixture, 1, 1000), numbered(i));
}

/* Settling. */

TEST(a_settle_ranks_by_its_score_or_else_by_its_kind_and_its_lock)
{
    static const struct {
        struct priority_settlement settlement;
        double rank;
        const char *signals;
    } cases[] = {
        {{.is_ack = true}, 1050, ""},
        {{.is_ack = true, .score_subtract = 50}, 1000, ""},
        {{.is_ack = true, .score_subtract = 5000}, 0, ""},
        {{.is_ack = true, .score = 7, .score_subtract = 50}, 7, ""},
        {{.is_ack = true, .score = -7}, 0, ""},
        {{.is_ack = true, .lock_ms = 30, .score_subtract = 50}, 1080, "ack-unlock q/a;"},
        {{.is_ack = true, .lock_ms = 30, .score = 7}, 7, "ack-unlock q/a;"},
        {{.score_subtract = -50}, 0, ""},
        {{.score = 1e99}, PRIORITY_MAX_SCORE, ""},
        {{.lock_ms = 30}, 0, "nack-unlock q/a;"},
        {{.lock_ms = 30, .score = 7}, 7, "nack-unlock q/a;"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        FIXTURE(fixture);
        ADD(fixture, "a", 1000, .score = 3);
        pull(fixture, 1, 1000);
        struct priority_settlement settlement = cases[i].settlement;
        settlement.id = SLICE("a");
        EXPECT(priority_settle(fixture->set, Q, &settlement, 1050));
        EXPECT(message_of(fixture, "a").score == cases[i].rank);

        if (settlement.lock_ms > 0)
            EXPECT_TEXT(pull(fixture, 1, 1079), "");
        EXPECT_TEXT(pull(fixture, 1, 1050 + settlement.lock_ms), "a");
        EXPECT(message_of(fixture, "a").rank == cases[i].rank);
        expect_signals(fixture, cases[i].signals);
    }
}

TEST(acks_and_nacks_are_counted_and_each_ends_the_streak_of_the_other)
{
    FIXTURE(fixture);
    ADD(fixture, "a", 1000, .score = 0);
    static const struct priority_diagnostics steps[] = {
        {1, 0, 1, 0}, {2, 0, 2, 0}, {2, 1, 0, 1}, {2, 2, 0, 2}, {3, 2, 1, 0}};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        pull(fixture, 1, 1000);
        EXPECT(SETTLE(fixture, "a", 1000, .is_ack = steps[i].consecutive_acks > 0));
        struct priority_diagnostics counted = message_of(fixture, "a").diagnostics;
        assert_memory_equal(&counted, &steps[i], sizeof counted);
    }
}

static void note_use(void *used, G_GNUC_UNUSED struct slice queue, uint64_t used_ms)
{
    *(uint64_t *)used = used_ms;
}

TEST(only_an_ack_stamps_the_use_and_overwrites_the_breakpoint_even_with_nothing)
{
    FIXTURE(fixture);
    ADD(fixture, "a", 1000, .has_ttl = true, .ttl_ms = 500);
    pull(fixture, 1, 1000);
    ACK(fixture, "a", 1010, .breakpoint = SLICE("a breakpoint too long for its slot"));
    pull(fixture, 1, 1010);
    NACK(fixture, "a", 1020, .breakpoint = SLICE("ignored"));
    EXPECT_TEXT(message_of(fixture, "a").breakpoint, "a breakpoint too long for its slot");
    uint64_t used_ms = 0;
    EXPECT(priority_survey(fixture->set, &(uint64_t){0}, 1, note_use, &used_ms));
    EXPECT_EQUAL(used_ms, 1010);

    pull(fixture, 1, 1020);
    ACK(fixture, "a", 1030, .score = 0);
    EXPECT_TEXT(message_of(fixture, "a").breakpoint, "");
    EXPECT_EQUAL(message_of(fixture, "a").expires_ms, 1500);
}

TEST(settling_a_message_that_is_not_pulled_fails_and_writes_nothing)
{
    FIXTURE(fixture);
    add_one_in_each_state(fixture);
    size_t runs = run_count(fixture);
    EXPECT(!ACK(fixture, "w", 1000, .score = 9));
    EXPECT(!NACK(fixture, "l", 1000, .score = 9));
    EXPECT(!ACK(fixture, "p", 1100, .score = 9));
    EXPECT(!ACK(fixture, "unknown", 1000, .removes = true));
    EXPECT_EQUAL(run_count(fixture), runs);
}

TEST(a_message_can_be_removed_in_any_state_and_its_queue_goes_with_the_last)
{
    FIXTURE(fixture);
    add_one_in_each_state(fixture);
    struct priority_counts counts = priority_count(fixture->set, Q);
    EXPECT(counts.waiting == 1 && counts.pulled == 1 && counts.locked == 1);
    EXPECT(NACK(fixture, "l", 1000, .removes = true));
    EXPECT(priority_remove(fixture->set, Q, SLICE("p"), 1000));
    EXPECT(priority_remove(fixture->set, Q, SLICE("w"), 1000));
    EXPECT(!priority_remove(fixture->set, Q, SLICE("w"), 1000));
    EXPECT_TEXT(priority_queue_from(fixture->set, SLICE("")), "");
    EXPECT_EQUAL(priority_next_due_ms(fixture->set), NEVER);
    EXPECT_EQUAL(priority_restated_bytes(fixture->set), 0);
}

/* Expiry and eviction. */

TEST(an_expired_message_is_absent_in_any_state_but_counts_until_it_is_swept)
{
    FIXTURE(fixture);
    add_one_in_each_state(fixture);
    ADD(fixture, "p", 1000, .has_ttl = true, .ttl_ms = 10);
    ADD(fixture, "l", 1000, .has_ttl = true, .ttl_ms = 11);
    ADD(fixture, "w", 1000, .has_ttl = true, .ttl_ms = 12);
    EXPECT_TEXT(peek(fixture, 0, 0, 1011), "w");
    EXPECT_TEXT(peek(fixture, 0, 0, 1012), "");
    EXPECT(!ACK(fixture, "p", 1012, .score = 0));
    EXPECT(!priority_remove(fixture->set, Q, SLICE("l"), 1012));
    EXPECT(!priority_find(fixture->set, Q, SLICE("l"), 1012, &(struct priority_message){0}));
    EXPECT_EQUAL(priority_total(fixture->set), 3);
    tend(fixture, 9000);
    expect_signals(fixture, "expiry q/p;expiry q/l;expiry q/w;");
    EXPECT_EQUAL(priority_total(fixture->set), 0);
}

TEST(an_expired_message_is_never_pulled_and_its_id_begins_afresh)
{
    FIXTURE(fixture);
    ADD(fixture, "a", 1000, .has_ttl = true, .ttl_ms = 0);
    EXPECT_TEXT(pull(fixture, 1, 1000), "");
    ADD(fixture, "b", 1000, .has_ttl = true, .ttl_ms = 5, .content = {1, 1});
    EXPECT_EQUAL(ADD(fixture, "b", 1005, .score = 0), PRIORITY_CREATED);
    EXPECT_EQUAL(message_of(fixture, "b").content.size, 0);
    expect_signals(fixture, "expiry q/a;expiry q/b;");
}

TEST(eviction_takes_the_earliest_expiry_and_then_the_oldest_whatever_the_state_or_score)
{
    FIXTURE(fixture);
    priority_set_limit(fixture->set, Q, 1);
    ADD(fixture, "spare", 1000, .score = 0);
    ADD(fixture, "old", 1000, .score = 9);
    priority_remove(fixture->set, Q, SLICE("spare"), 1000);
    ADD(fixture, "young", 1000, .score = 8);
    ADD(fixture, "late", 1000, .score = 1, .has_ttl = true, .ttl_ms = 900);
    ADD(fixture, "soon", 1000, .score = 2, .has_ttl = true, .ttl_ms = 800);
    EXPECT_TEXT(pull(fixture, 1, 1000), "late");
    EXPECT_EQUAL(priority_next_due_ms(fixture->set), 0);

    priority_tend(fixture->set, 1000, 2);
    expect_signals(fixture, "eviction q/soon;eviction q/late;");
    tend(fixture, 1000);
    expect_signals(fixture, "eviction q/old;");
}

/* Queues. */

TEST(queues_that_share_a_prefix_are_apart_and_are_listed_bytewise)
{
    FIXTURE(fixture);
    struct priority_addition addition = {.id = SLICE("same")};
    EXPECT_EQUAL(priority_add(fixture->set, SLICE("a::2"), &addition, 1), PRIORITY_CREATED);
    EXPECT_EQUAL(priority_add(fixture->set, SLICE("a::1"), &addition, 1), PRIORITY_CREATED);
    priority_set_limit(fixture->set, SLICE("a"), 3);
    EXPECT_EQUAL(priority_count(fixture->set, SLICE("a")).waiting, 0);
    EXPECT_TEXT(priority_queue_from(fixture->set, SLICE("a")), "a");
    EXPECT_TEXT(priority_queue_after(fixture->set, SLICE("a")), "a::1");
    EXPECT_TEXT(priority_queue_after(fixture->set, SLICE("a::2")), "");
    priority_set_limit(fixture->set, SLICE("a"), 0);
    EXPECT_TEXT(priority_queue_from(fixture->set, SLICE("a")), "a::1");
}

TEST(a_dropped_queue_is_gone_at_once_and_is_freed_later_in_silence)
{
    FIXTURE(fixture);
    add_one_in_each_state(fixture);
    ADD(fixture, "w", 1000, .content = {3, 1});
    priority_set_limit(fixture->set, Q, 1);
    priority_drop_queue(fixture->set, Q);
    EXPECT_EQUAL(priority_total(fixture->set) + priority_count(fixture->set, Q).max_elements, 0);
    EXPECT_EQUAL(ADD(fixture, "w", 1000, .content = {4, 1}), PRIORITY_CREATED);
    EXPECT_EQUAL(priority_room(fixture->set), PRIORITY_MAX_MESSAGES - 4);

    size_t runs = run_count(fixture);
    EXPECT_EQUAL(priority_next_due_ms(fixture->set), 0);
    tend(fixture, 9000);
    expect_signals(fixture, "");
    EXPECT_EQUAL(run_count(fixture), runs);
    EXPECT_EQUAL(priority_room(fixture->set), PRIORITY_MAX_MESSAGES - 1);
    EXPECT_EQUAL(priority_count_contents(fixture->set, 0, UINT64_MAX), 1);
    EXPECT_TEXT(pull(fixture, 9, 9000), "w");
}
