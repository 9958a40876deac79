#include "unit/queue/consumer_fixture.h"

/* One consume, as the broker does it. Returns a bit for each offset that it leased. */
static uint64_t take(struct consumer *consumer, const char *log, uint64_t token, uint32_t max,
                     uint32_t max_per_key)
{
    struct taker taker = {token, max_per_key, NULL};
    uint64_t taken = 0;
    for (uint64_t last = NO_OFFSET; max > 0;) {
        uint64_t offset = consumer_next_in_run(consumer, last, &taker, NO_LIMITS);
        if (offset == NO_OFFSET)
            offset = consumer_next(consumer, strlen(log), NO_LIMITS);
        if (offset == NO_OFFSET)
            break;
        struct consumer_event event = {CONSUMER_LEASE, offset, LEASE_MS, .nonce = token,
                                       .key = key_at(log, offset)};
        if (offset == consumer->cursor && consumer_blocks(consumer, event.key, &taker))
            event.kind = CONSUMER_TRACK;
        EXPECT(consumer_apply(consumer, &event));
        if (event.kind == CONSUMER_TRACK)
            continue;
        consumer_note_taker(consumer, offset, &taker);
        taken |= UINT64_C(1) << (last = offset);
        max--;
    }
    return taken;
}

TEST(other_keys_and_keyless_messages_flow_past_a_blocked_key)
{
    struct consumer consumer = {0};
    EXPECT_EQUAL(take(&consumer, "aaab..", 1, 9, 1), 0x39);
    EXPECT_EQUAL(consumer_blocked_count(&consumer), 2);
    EXPECT_EQUAL(take(&consumer, "aaab..", 2, 9, 1), 0);
    apply(&consumer, CONSUMER_SETTLE, 0);
    EXPECT_EQUAL(take(&consumer, "aaab..", 3, 9, 1), 0x2);
    consumer_clear(&consumer);
}

TEST(a_run_belongs_to_one_consume)
{
    struct consumer consumer = {0};
    EXPECT_EQUAL(take(&consumer, "aaaaa", 1, 2, 3), 0x3);
    EXPECT_EQUAL(take(&consumer, "aaaaa", 2, 9, 3), 0);
    apply(&consumer, CONSUMER_SETTLE, 1);
    EXPECT_EQUAL(take(&consumer, "aaaaa", 3, 9, 3), 0);
    apply(&consumer, CONSUMER_SETTLE, 0);
    EXPECT_EQUAL(take(&consumer, "aaaaa", 4, 9, 2), 0xc);
    consumer_clear(&consumer);
}

TEST(a_failure_releases_the_later_part_of_its_run_uncounted)
{
    struct consumer consumer = {0};
    take(&consumer, "aaa", 1, 9, 3);
    apply(&consumer, CONSUMER_RETURN, 1);
    EXPECT(holds(&consumer, 0, 1, 0) && !holds(&consumer, 2, 1, 0));
    EXPECT_EQUAL(take(&consumer, "aaa", 2, 9, 3), 0);
    apply(&consumer, CONSUMER_SETTLE, 0);
    EXPECT_EQUAL(take(&consumer, "aaa", 3, 9, 3), 0x6);
    EXPECT_EQUAL(entry_at(&consumer, 1)->deliveries, 2);
    EXPECT_EQUAL(entry_at(&consumer, 2)->deliveries, 1);
    consumer_clear(&consumer);
}

TEST(of_a_lapsed_run_it_is_the_first_that_fails)
{
    struct consumer consumer = {0};
    take(&consumer, "aaa", 1, 9, 3);
    struct consumer_event shorten = {.kind = CONSUMER_EXTEND, .offset = 2, .deadline_ms = 5};
    EXPECT(consumer_apply(&consumer, &shorten));
    EXPECT_EQUAL(overdue(&consumer, 5), 2);
    EXPECT_EQUAL(overdue(&consumer, LEASE_MS), 0);
    consumer_clear(&consumer);
}

TEST(a_key_stays_held_through_a_backoff_and_until_its_dead_letter_has_gone)
{
    struct consumer consumer = {0};
    take(&consumer, "aa", 1, 9, 1);
    struct consumer_event back_off = {.kind = CONSUMER_RETURN, .deadline_ms = 900};
    EXPECT(consumer_apply(&consumer, &back_off));
    save_and_restore(&consumer);
    EXPECT_EQUAL(take(&consumer, "aa", 2, 9, 2), 0);
    apply(&consumer, CONSUMER_WAKE, 0);
    EXPECT_EQUAL(take(&consumer, "aa", 3, 9, 1), 0x1);
    apply(&consumer, CONSUMER_EXHAUST, 0);
    EXPECT_EQUAL(take(&consumer, "aa", 4, 9, 2), 0);
    apply(&consumer, CONSUMER_SETTLE, 0);
    EXPECT_EQUAL(take(&consumer, "aa", 5, 9, 2), 0x2);
    consumer_clear(&consumer);
}

TEST(retention_frees_a_key_whose_holder_it_drops)
{
    struct consumer consumer = {0};
    take(&consumer, "aaa", 1, 9, 1);
    EXPECT_EQUAL(consumer_forget_below(&consumer, 2), 2);
    EXPECT_EQUAL(take(&consumer, "aaa", 2, 9, 1), 0x4);
    consumer_clear(&consumer);
}

TEST(a_lease_that_would_break_the_order_is_refused)
{
    struct consumer consumer = {0};
    take(&consumer, "aaa", 1, 9, 1);
    struct consumer_event jump = {.kind = CONSUMER_LEASE, .offset = 2};
    EXPECT(!consumer_apply(&consumer, &jump));
    jump = (struct consumer_event){.kind = CONSUMER_LEASE, .offset = 3, .key = 'a'};
    EXPECT(!consumer_apply(&consumer, &jump));
    consumer_clear(&consumer);
}

/* The model is three sets of offsets, as bits. */

static uint64_t with_key(const char *log, int key)
{
    uint64_t offsets = 0;
    for (size_t i = 0; log[i] != '\0'; i++)
        offsets |= (uint64_t)(log[i] == key) << i;
    return offsets;
}

/* What a consume with no `max` must get: the first of every key that is not held. */
static uint64_t expected_take(const char *log, uint64_t unsettled, uint64_t held, uint32_t run)
{
    uint64_t expected = 0;
    for (int key = 'a'; key <= 'e'; key++) {
        uint64_t waiting = (with_key(log, key) & held) == 0 ? with_key(log, key) & unsettled : 0;
        for (uint32_t i = 0; i < run; i++, waiting &= waiting - 1)
            expected |= waiting & -waiting;
    }
    return expected;
}

static void run_at_random(GRand *random)
{
    char log[61] = {0};
    for (size_t i = 0; i + 1 < sizeof log; i++)
        log[i] = (char)g_rand_int_range(random, 'a', 'e' + 1);
    struct consumer consumer = {0};
    uint64_t unsettled = (UINT64_C(1) << strlen(log)) - 1;
    uint64_t leased = 0;
    for (uint64_t token = 1; unsettled != 0; token++) {
        uint32_t run = 1 + g_rand_int(random) % 3;
        uint64_t taken = take(&consumer, log, token, UINT32_MAX, run);
        EXPECT_EQUAL(taken, expected_take(log, unsettled, leased, run));
        leased |= taken;

        uint64_t offset = g_rand_int(random) % strlen(log);
        while ((leased >> offset & 1) == 0)
            offset = (offset + 1) % strlen(log);
        bool fails = g_rand_boolean(random);
        apply(&consumer, fails ? CONSUMER_RETURN : CONSUMER_SETTLE, offset);
        leased &= ~(fails ? with_key(log, log[offset]) >> offset << offset : UINT64_C(1) << offset);
        unsettled &= ~((uint64_t)!fails << offset);
        if (token % 7 == 0)
            save_and_restore(&consumer);
    }
    EXPECT_EQUAL(consumer.unsettled.count, 0);
    consumer_clear(&consumer);
}

TEST(random_runs_failures_and_restarts_keep_each_key_in_order_and_moving)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 200; i++)
        run_at_random(random);
}

TEST(thousands_of_keys_keep_their_own_lines_as_they_come_and_go)
{
    const uint64_t keys = 3000;
    const uint64_t stride = 24; /* so that many share their low bits */
    struct consumer consumer = {0};
    for (uint64_t offset = 0; offset < keys; offset++) {
        struct consumer_event track = {CONSUMER_TRACK, offset, .key = (offset + 1) * stride};
        EXPECT(consumer_apply(&consumer, &track));
    }
    EXPECT_EQUAL(consumer_blocked_count(&consumer), 0);

    for (uint64_t step = 0; step < keys; step++) {
        uint64_t offset = step * 7 % keys;
        uint64_t key = (offset + 1) * stride;
        EXPECT(key_order_find(&consumer.order, key) == entry_at(&consumer, offset)->line);
        apply(&consumer, CONSUMER_SETTLE, offset);
        EXPECT(!consumer_blocks(&consumer, key, NULL));
    }
    EXPECT(consumer.order.bucket_count < 100);
    consumer_clear(&consumer);
}
