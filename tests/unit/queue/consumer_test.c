#include "unit/queue/consumer_fixture.h"

/* Leases the next message of an endless log, and returns its offset. */
static uint64_t lease(struct consumer *consumer, uint64_t now_ms, uint64_t nonce)
{
    uint64_t offset = consumer_next(consumer, NO_OFFSET, NO_LIMITS);
    struct consumer_event event = {CONSUMER_LEASE, offset, now_ms + LEASE_MS, now_ms,
                                   .nonce = nonce};
    EXPECT(consumer_apply(consumer, &event));
    return offset;
}

TEST(a_consumer_offers_nothing_past_the_end_of_its_log)
{
    struct consumer consumer = {0};
    EXPECT_EQUAL(consumer_next(&consumer, 0, NO_LIMITS), NO_OFFSET);
    EXPECT_EQUAL(lease(&consumer, 0, 1), 0);
    EXPECT_EQUAL(consumer_next(&consumer, 1, NO_LIMITS), NO_OFFSET);
    EXPECT_EQUAL(consumer_next(&consumer, 2, NO_LIMITS), 1);
    consumer_clear(&consumer);
}

TEST(a_lease_is_held_until_its_deadline_and_no_longer)
{
    struct consumer consumer = {0};
    lease(&consumer, 100, 7);
    EXPECT(holds(&consumer, 0, 7, 599));
    EXPECT_EQUAL(overdue(&consumer, 599), NO_OFFSET);
    EXPECT(!holds(&consumer, 0, 7, 600));
    EXPECT_EQUAL(overdue(&consumer, 600), 0);
    consumer_clear(&consumer);
}

TEST(an_old_lease_cannot_settle_a_redelivered_message)
{
    struct consumer consumer = {0};
    lease(&consumer, 0, 7);
    apply(&consumer, CONSUMER_RETURN, 0);
    EXPECT(!holds(&consumer, 0, 7, 1));
    EXPECT_EQUAL(lease(&consumer, 1, 8), 0);
    EXPECT(!holds(&consumer, 0, 7, 2));
    EXPECT(holds(&consumer, 0, 8, 2));
    EXPECT_EQUAL(entry_at(&consumer, 0)->deliveries, 2);
    consumer_clear(&consumer);
}

TEST(a_released_delivery_is_not_counted)
{
    struct consumer consumer = {0};
    lease(&consumer, 0, 7);
    apply(&consumer, CONSUMER_RELEASE, 0);
    lease(&consumer, 1, 8);
    EXPECT_EQUAL(entry_at(&consumer, 0)->deliveries, 1);
    consumer_clear(&consumer);
}

TEST(an_extension_moves_the_deadline_and_keeps_the_nonce)
{
    struct consumer consumer = {0};
    lease(&consumer, 0, 7);
    lease(&consumer, 10, 8);
    struct consumer_event extend = {.kind = CONSUMER_EXTEND, .offset = 0, .deadline_ms = 9000};
    EXPECT(consumer_apply(&consumer, &extend));
    EXPECT(holds(&consumer, 0, 7, 8999));
    EXPECT_EQUAL(overdue(&consumer, 8999), 1);
    consumer_clear(&consumer);
}

TEST(returned_messages_go_first_and_oldest_first)
{
    struct consumer consumer = {0};
    for (int i = 0; i < 3; i++)
        lease(&consumer, 0, 1);
    apply(&consumer, CONSUMER_RETURN, 2);
    apply(&consumer, CONSUMER_RETURN, 0);
    EXPECT_EQUAL(lease(&consumer, 0, 2), 0);
    EXPECT_EQUAL(lease(&consumer, 0, 2), 2);
    EXPECT_EQUAL(lease(&consumer, 0, 2), 3);
    consumer_clear(&consumer);
}

TEST(the_unsettled_cap_stops_new_messages_but_not_redeliveries)
{
    struct consumer consumer = {0};
    struct consumer_limits two_unsettled = {.max_leased = 9, .max_unsettled = 2};
    struct consumer_limits one_leased = {.max_leased = 1, .max_unsettled = 9};
    lease(&consumer, 0, 1);
    lease(&consumer, 0, 1);
    EXPECT_EQUAL(consumer_next(&consumer, 9, two_unsettled), NO_OFFSET);
    apply(&consumer, CONSUMER_RETURN, 1);
    EXPECT_EQUAL(consumer_next(&consumer, 9, two_unsettled), 1);
    EXPECT_EQUAL(consumer_next(&consumer, 9, one_leased), NO_OFFSET);
    consumer_clear(&consumer);
}

TEST(one_straggler_costs_no_memory_for_the_messages_after_it)
{
    struct consumer consumer = {0};
    lease(&consumer, 0, 7);
    for (int i = 0; i < 100000; i++)
        apply(&consumer, CONSUMER_SETTLE, lease(&consumer, 0, 1));
    EXPECT(consumer.unsettled.slots->len < 100);
    EXPECT_EQUAL(consumer_floor(&consumer), 0);
    apply(&consumer, CONSUMER_SETTLE, 0);
    EXPECT_EQUAL(consumer_floor(&consumer), 100001);
    consumer_clear(&consumer);
}

TEST(retention_counts_only_what_was_unsettled)
{
    struct consumer consumer = {0};
    for (int i = 0; i < 4; i++)
        lease(&consumer, 0, 1);
    apply(&consumer, CONSUMER_SETTLE, 1);
    apply(&consumer, CONSUMER_RETURN, 2);
    EXPECT_EQUAL(consumer_forget_below(&consumer, 3), 2);
    EXPECT_EQUAL(consumer_forget_below(&consumer, 10), 7);
    EXPECT_EQUAL(consumer.leased.count, 0);
    EXPECT_EQUAL(consumer_next(&consumer, 11, NO_LIMITS), 10);
    consumer_clear(&consumer);
}

TEST(a_message_that_backs_off_holds_up_no_other_and_returns_when_woken)
{
    struct consumer consumer = {0};
    lease(&consumer, 0, 7);
    struct consumer_event back_off = {.kind = CONSUMER_RETURN, .deadline_ms = 300};
    EXPECT(consumer_apply(&consumer, &back_off));
    EXPECT_EQUAL(lease(&consumer, 0, 8), 1);
    save_and_restore(&consumer);
    EXPECT_EQUAL(consumer_next_deadline_ms(&consumer), 300);
    EXPECT_EQUAL(overdue(&consumer, 299), NO_OFFSET);
    EXPECT_EQUAL(overdue(&consumer, 300), 0);
    apply(&consumer, CONSUMER_WAKE, 0);
    EXPECT_EQUAL(lease(&consumer, 300, 9), 0);
    consumer_clear(&consumer);
}

TEST(an_exhausted_message_keeps_its_reason_and_is_not_delivered)
{
    struct consumer consumer = {0};
    lease(&consumer, 0, 7);
    struct consumer_event reject = {.kind = CONSUMER_REJECT, .reason = SLICE("bad address")};
    EXPECT(consumer_apply(&consumer, &reject));
    save_and_restore(&consumer);
    EXPECT_EQUAL(consumer_next(&consumer, 1, NO_LIMITS), NO_OFFSET);
    EXPECT_EQUAL(consumer_floor(&consumer), 0);
    EXPECT(consumer_first_exhausted(&consumer)->was_rejected);
    EXPECT_TEXT(unsettled_reason(consumer_first_exhausted(&consumer)), "bad address");
    consumer_clear(&consumer);
}

struct counting_holder {
    struct lease_holder holder;
    unsigned endings;
};

static void count_ending(struct lease_holder *holder)
{
    CONTAINER_OF(holder, struct counting_holder, holder)->endings++;
}

TEST(a_holder_hears_of_every_way_in_which_its_leases_end)
{
    struct consumer consumer = {0};
    struct counting_holder counting = {.holder.lease_ended = count_ending};
    for (int i = 0; i < 4; i++)
        consumer_note_taker(&consumer, lease(&consumer, 0, 1),
                            &(struct taker){1, 1, &counting.holder});
    apply(&consumer, CONSUMER_EXTEND, 3);
    EXPECT_EQUAL(counting.holder.count, 4);
    apply(&consumer, CONSUMER_SETTLE, 1);
    apply(&consumer, CONSUMER_RETURN, 2);
    consumer_forget_below(&consumer, 1);
    EXPECT_EQUAL(counting.holder.count, 1);
    consumer_clear(&consumer);
    EXPECT_EQUAL(counting.endings, 4);
}

TEST(an_event_that_does_not_fit_is_refused)
{
    struct consumer consumer = {0};
    lease(&consumer, 0, 1);
    lease(&consumer, 0, 1);
    apply(&consumer, CONSUMER_SETTLE, 1);
    const struct consumer_event misfits[] = {
        {.kind = CONSUMER_LEASE, .offset = 0},  {.kind = CONSUMER_LEASE, .offset = 1},
        {.kind = CONSUMER_LEASE, .offset = 3},  {.kind = CONSUMER_SETTLE, .offset = 1},
        {.kind = CONSUMER_RETURN, .offset = 1}, {.kind = CONSUMER_SKIP, .offset = 1},
        {.kind = CONSUMER_WAKE, .offset = 0},   {.kind = CONSUMER_TRACK, .offset = 3},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(misfits); i++)
        EXPECT(!consumer_apply(&consumer, &misfits[i]));
    EXPECT_EQUAL(consumer.cursor, 2);
    EXPECT_EQUAL(consumer.leased.count, 1);
    consumer_clear(&consumer);
}

TEST(an_event_of_a_later_release_is_named_as_such)
{
    struct wire_reader reader = {.rest = SLICE("\x7f\0\0\0\0")};
    struct consumer_event event;
    struct error error;
    EXPECT(!consumer_event_decode(&reader, &event, &error));
    EXPECT_EQUAL(error.code, ERROR_NEWER_FORMAT);
}

/* The model is an array with a state for every offset. */

enum {
    MODEL_SIZE = 2000,
};

enum model_state {
    MODEL_READY,
    MODEL_LEASED,
    MODEL_SETTLED,
};

static uint64_t first_in_model(const enum model_state *model, enum model_state state)
{
    for (uint64_t offset = 0; offset < MODEL_SIZE; offset++) {
        if (model[offset] == state)
            return offset;
    }
    return NO_OFFSET;
}

TEST(random_events_and_restarts_agree_with_a_simple_model)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    enum model_state model[MODEL_SIZE] = {0};
    struct consumer consumer = {0};
    for (int step = 0; step < 10000; step++) {
        uint64_t next = first_in_model(model, MODEL_READY);
        EXPECT_EQUAL(consumer_next(&consumer, MODEL_SIZE, NO_LIMITS), next);
        if (next != NO_OFFSET && g_rand_int_range(random, 0, 4) == 0)
            model[lease(&consumer, 0, next + 1)] = MODEL_LEASED;

        uint64_t offset = g_rand_int(random) % (consumer.cursor + 1) % MODEL_SIZE;
        EXPECT_EQUAL(holds(&consumer, offset, offset + 1, 0), model[offset] == MODEL_LEASED);
        if (model[offset] == MODEL_LEASED) {
            model[offset] = g_rand_int_range(random, 0, 4) == 0 ? MODEL_READY : MODEL_SETTLED;
            apply(&consumer, model[offset] == MODEL_READY ? CONSUMER_RETURN : CONSUMER_SETTLE,
                  offset);
        }
        if (step % 1000 == 0)
            save_and_restore(&consumer);
        EXPECT_EQUAL(consumer_floor(&consumer),
                     MIN(first_in_model(model, MODEL_READY), first_in_model(model, MODEL_LEASED)));
    }
    consumer_clear(&consumer);
}

TEST(a_consumer_that_is_saved_in_parts_comes_back_whole)
{
    struct consumer consumer = {0};
    for (uint64_t i = 0; i < 10; i++)
        lease(&consumer, i, 100 + i);
    apply(&consumer, CONSUMER_SETTLE, 3);

    struct consumer copy = {0};
    struct buffer part = {0};
    struct error error;
    int parts = 0;
    for (uint64_t offset = 0; offset != UINT64_MAX; part.size = 0, parts++) {
        offset = consumer_save_part(&consumer, offset, 3, &part);
        EXPECT(consumer_restore(&copy, buffer_slice(&part), &error));
    }
    EXPECT_EQUAL(parts, 3);
    EXPECT_EQUAL(copy.cursor, 10);
    for (uint64_t i = 0; i < 10; i++)
        EXPECT_EQUAL(holds(&copy, i, 100 + i, 10), i != 3);

    consumer_save_part(&consumer, 0, 3, &part);
    EXPECT(!consumer_restore(&copy, buffer_slice(&part), &error));
    buffer_free(&part);
    consumer_clear(&copy);
    consumer_clear(&consumer);
}
