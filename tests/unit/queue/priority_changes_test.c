#include "queue/priority_parts.h"
#include "unit/queue/priority_fixture.h"

/* Gives the number of its first run. */
static size_t restate(struct fixture *fixture)
{
    size_t first = run_count(fixture);
    priority_begin_restating(fixture->set);
    while (!priority_restate(fixture->set, 10))
        continue;
    return first;
}

/* One run, with every kind of change. */
static void make_every_change(struct fixture *fixture)
{
    ADD(fixture, "a", 5, .score = 2, .has_ttl = true, .ttl_ms = 100, .content = {7, 9});
    pull(fixture, 1, 6);
    SETTLE(fixture, "a", 7, .is_ack = true, .score = 2, .breakpoint = SLICE("bp"));
    pull(fixture, 1, 8);
    SETTLE(fixture, "a", 9, .lock_ms = 1);
    ADD(fixture, "a", 9, .content = {8, 6});
    priority_set_limit(fixture->set, Q, 3);
    priority_set_limit(fixture->set, SLICE("r"), 4);
    priority_remove(fixture->set, Q, SLICE("a"), 9);
    priority_drop_queue(fixture->set, Q);
    priority_drop_all(fixture->set);
    EXPECT_EQUAL(run_count(fixture), 1);
}

#define SCORE_0 "\0\0\0\0\0\0\0\0"
#define SCORE_2 "\0\0\0\0\0\0\0\x40"

TEST(priority_changes_have_the_documented_bytes)
{
    FIXTURE(fixture);
    make_every_change(fixture);
    struct slice wanted = SLICE("\1\0\0\1q\1a\0" SCORE_2 "\0\0\0\5\0\x69\x09\7"
                                "\2\0\0\2\x6a"
                                "\3\0\0\0" SCORE_2 "\1\0\3\7\2bp"
                                "\2\0\0\2\x6c"
                                "\4\0\0\4\x0a" SCORE_0 "\1\1\2"
                                "\x09\0\0\4\x0a" SCORE_0 "\1\1\2\0\6\x08"
                                "\6\1q\3"
                                "\6\1r\4"
                                "\5\0\0"
                                "\7\1q"
                                "\x08");
    EXPECT_EQUAL(run_at(fixture, 0).size, wanted.size);
    assert_memory_equal(run_at(fixture, 0).data, wanted.data, wanted.size);
}

static enum error_code refusal_of(struct slice changes)
{
    FIXTURE(fixture);
    struct error error = {0};
    EXPECT(!priority_apply(fixture->set, changes, &error));
    EXPECT_TEXT(priority_queue_from(fixture->set, SLICE("")), "");
    return error.code;
}

TEST(a_run_with_an_unknown_or_malformed_change_is_refused_whole)
{
    EXPECT_EQUAL(refusal_of(SLICE("\6\1q\3\x0a")), ERROR_NEWER_FORMAT);
    EXPECT_EQUAL(refusal_of(SLICE("\6\1q\3\0")), ERROR_CORRUPT);
    EXPECT_EQUAL(refusal_of(SLICE("\6\1q\3\6\1q")), ERROR_CORRUPT);
    EXPECT_EQUAL(refusal_of(SLICE("\6\0\3")), ERROR_CORRUPT);                 /* no name */
    EXPECT_EQUAL(refusal_of(SLICE("\5\x80\x80\x80\x80\1\0")), ERROR_CORRUPT); /* slot 2^28 */
    EXPECT_EQUAL(refusal_of(SLICE("\2\0\0\6\1")), ERROR_CORRUPT);             /* a fourth state */
    EXPECT_EQUAL(refusal_of(SLICE("\4\0\0\0\0\0\0\0\0\0\xf8\x7f\0\0\0")), ERROR_CORRUPT); /* NaN */
}

TEST(a_set_still_works_after_any_damage_to_its_changes)
{
    FIXTURE(fixture);
    make_every_change(fixture);
    struct slice run = run_at(fixture, 0);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint32_t accepted = 0;
    for (int round = 0; round < 200; round++) {
        FIXTURE(copy);
        for (int i = 0; i < 100; i++) {
            int32_t size = g_rand_int_range(random, 1, (int32_t)run.size + 1);
            g_autofree char *damaged = g_memdup2(run.data, (size_t)size);
            for (int flips = i % 4; flips > 0; flips--) {
                int32_t at = g_rand_int_range(random, 0, size);
                damaged[at] = (char)(damaged[at] ^ 1 << g_rand_int_range(random, 0, 8));
            }
            struct error error;
            accepted += priority_apply(copy->set, slice_of(damaged, (size_t)size), &error);
        }
        priority_tend(copy->set, 50, UINT32_MAX);
        ADD(copy, "new", 50, .score = 77);
        EXPECT_TEXT(peek(copy, 77, 77, 50), "new");
        size_t first = restate(copy);
        FIXTURE(restated);
        replay(restated, copy, first, run_count(copy));
        EXPECT_EQUAL(priority_total(restated->set), priority_total(copy->set));
    }
    EXPECT(accepted > 500);
}

TEST(a_lost_run_costs_only_the_messages_that_it_names)
{
    FIXTURE(fixture);
    ADD(fixture, "gone", 1000, .score = 1);
    ADD(fixture, "kept", 1000, .score = 2);
    EXPECT_EQUAL(run_count(fixture), 1);
    priority_remove(fixture->set, Q, SLICE("gone"), 1000);
    ADD(fixture, "tenant", 1000, .score = 3);
    EXPECT_EQUAL(run_count(fixture), 2);
    pull(fixture, 2, 1000);
    SETTLE(fixture, "tenant", 1000, .is_ack = true, .breakpoint = SLICE("the tenant's"));
    SETTLE(fixture, "kept", 1000, .is_ack = true, .breakpoint = SLICE("its own"));
    ADD(fixture, "later", 1000, .score = 4);

    FIXTURE(copy);
    replay(copy, fixture, 0, 1);
    replay(copy, fixture, 2, run_count(fixture));
    EXPECT_TEXT(peek(copy, 0, 0, 1000), "gone later kept");
    EXPECT_TEXT(message_of(copy, "gone").breakpoint, "");
    EXPECT_TEXT(message_of(copy, "kept").breakpoint, "its own");
}

TEST(a_restatement_has_queues_with_no_limit_and_limits_with_no_messages)
{
    FIXTURE(fixture);
    ADD(fixture, "a", 1000, .score = 1);
    priority_set_limit(fixture->set, SLICE("empty"), 5);
    size_t first = restate(fixture);
    FIXTURE(copy);
    replay(copy, fixture, first, run_count(fixture));
    EXPECT_TEXT(peek(copy, 0, 0, 1000), "a");
    EXPECT_EQUAL(priority_count(copy->set, SLICE("empty")).max_elements, 5);
}

TEST(runs_stay_small_and_a_restatement_is_about_as_large_as_foretold)
{
    FIXTURE(fixture);
    for (uint32_t i = 0; i < 2000; i++)
        ADD(fixture, numbered(i), UINT64_C(1800000000000), .has_ttl = true, .content = {i, 200});
    uint64_t bytes = 0;
    for (size_t i = restate(fixture); i < run_count(fixture); i++) {
        EXPECT(run_at(fixture, i).size < 5 * KIB);
        bytes += run_at(fixture, i).size;
    }
    assert_in_range(priority_restated_bytes(fixture->set), bytes, bytes * 3 / 2);
}

TEST(a_restatement_gathers_scattered_survivors_and_frees_their_pages)
{
    FIXTURE(fixture);
    for (uint32_t i = 0; i < 10 * PAGE_SLOTS; i++)
        ADD(fixture, numbered(i), 1000, .content = {i, 1});
    for (uint32_t i = 0; i < 10 * PAGE_SLOTS; i++) {
        if (i % 20 != 0)
            priority_remove(fixture->set, Q, slice_of_string(numbered(i)), 1000);
    }
    pull(fixture, 100, 1000);
    EXPECT_EQUAL(fixture->set->slots.page_count, 10);
    size_t first = restate(fixture);
    EXPECT_EQUAL(fixture->set->slots.page_count, 1);
    EXPECT(SETTLE(fixture, "001980", 1000, .score = 5));

    for (size_t from = 0; from <= first; from += first) {
        FIXTURE(copy);
        replay(copy, fixture, from, run_count(fixture));
        EXPECT_EQUAL(priority_total(copy->set), 128);
        EXPECT_EQUAL(priority_count(copy->set, Q).pulled, 99);
        EXPECT_EQUAL(priority_count_contents(copy->set, 0, UINT64_MAX), 128);
        EXPECT_TEXT(peek(copy, 5, 5, 1000), "001980");
    }
}

TEST(a_counter_stops_at_its_maximum)
{
    FIXTURE(fixture);
    struct change change = {CHANGE_MESSAGE, .queue = Q, .id = SLICE("a"), .nacks = UINT32_MAX,
                            .streak = UINT32_MAX};
    set_make_change(fixture->set, &change);
    pull(fixture, 1, 1000);
    EXPECT(SETTLE(fixture, "a", 1000, .is_ack = false));
    EXPECT_EQUAL(message_of(fixture, "a").diagnostics.nacks, UINT32_MAX);
    EXPECT_EQUAL(message_of(fixture, "a").diagnostics.consecutive_nacks, UINT32_MAX);
}
