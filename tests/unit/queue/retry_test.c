#include "queue/retry.h"
#include "unit/test.h"

TEST(the_last_wait_of_a_backoff_repeats)
{
    struct retry_policy policy = {.backoff = {2, {100, 5000}}};
    EXPECT_EQUAL(retry_wait_ms(&policy, 1), 100);
    EXPECT_EQUAL(retry_wait_ms(&policy, 2), 5000);
    EXPECT_EQUAL(retry_wait_ms(&policy, UINT32_MAX), 5000);
}

TEST(a_zeroed_policy_retries_at_once_and_for_ever)
{
    struct retry_policy policy = {0};
    EXPECT_EQUAL(retry_wait_ms(&policy, 1), 0);
    EXPECT(!retry_is_exhausted(&policy, UINT32_MAX));
}

TEST(a_limit_that_was_lowered_exhausts_those_already_past_it)
{
    struct retry_policy policy = {.max_deliveries = 3};
    EXPECT(!retry_is_exhausted(&policy, 2));
    EXPECT(retry_is_exhausted(&policy, 3));
    EXPECT(retry_is_exhausted(&policy, 4));
}
