#include "auth/throttle.h"

#include "unit/test.h"

/* Takes tries until one is refused. */
static int count_tries(struct throttle *throttle, uint64_t guesser, uint64_t now_ms)
{
    struct throttle_ticket ticket;
    struct error error;
    int count = 0;
    while (throttle_take(throttle, guesser, now_ms, &ticket, &error))
        count++;
    EXPECT_EQUAL(error.code, ERROR_TOO_MANY_REQUESTS);
    return count;
}

TEST(a_guesser_gets_five_tries_and_then_one_in_twelve_seconds)
{
    struct throttle throttle;
    throttle_init(&throttle);
    EXPECT_EQUAL(count_tries(&throttle, 1, 1000), 5);
    EXPECT_EQUAL(count_tries(&throttle, 2, 1000), 5);
    EXPECT_EQUAL(count_tries(&throttle, 1, 12999), 0);
    EXPECT_EQUAL(count_tries(&throttle, 1, 13000), 1);
    EXPECT_EQUAL(count_tries(&throttle, 1, HOUR_MS), 5);
    EXPECT_EQUAL(g_hash_table_size(throttle.debts), 1);
    throttle_clear(&throttle);
}

TEST(those_with_failures_share_a_budget_that_a_first_try_does_not_need)
{
    struct throttle throttle;
    throttle_init(&throttle);
    for (uint64_t guesser = 0; guesser < 8; guesser++)
        EXPECT_EQUAL(count_tries(&throttle, guesser, 1000), 5);
    EXPECT_EQUAL(count_tries(&throttle, 8, 1000), 1);
    EXPECT_EQUAL(count_tries(&throttle, 8, 1500), 2);
    throttle_clear(&throttle);
}

TEST(a_refunded_try_costs_nothing_and_forgives_no_other)
{
    struct throttle throttle;
    throttle_init(&throttle);
    struct throttle_ticket ticket;
    struct error error;
    EXPECT(throttle_take(&throttle, 1, 1000, &ticket, &error));
    for (int i = 0; i < 100; i++) {
        EXPECT(throttle_take(&throttle, 1, 1000, &ticket, &error));
        throttle_refund(&throttle, ticket, 1000);
    }
    EXPECT_EQUAL(count_tries(&throttle, 1, 1000), 4);
    throttle_clear(&throttle);
}
