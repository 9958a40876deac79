#include "remote/pace.h"

#include "unit/test.h"

TEST(a_limit_counts_its_own_kind_and_subject_over_a_sliding_window)
{
    struct pace pace = {0};
    for (uint64_t i = 0; i < 10; i++)
        EXPECT_EQUAL(pace_admit(&pace, PACED_REMOTE_WRITE, 0, 1000 * i), 0);
    EXPECT_EQUAL(pace_admit(&pace, PACED_REMOTE_WRITE, 0, 10000), 50000);
    EXPECT_EQUAL(pace_admit(&pace, PACED_CHECK, 1, 10000), 0);
    EXPECT_EQUAL(pace_admit(&pace, PACED_CHECK, 2, 10000), 0);
    EXPECT_EQUAL(pace_admit(&pace, PACED_CHECK, 1, 14999), 1);
    EXPECT_EQUAL(pace_admit(&pace, PACED_CHECK, 1, 15000), 0);
    EXPECT_EQUAL(pace_admit(&pace, PACED_REMOTE_WRITE, 0, 60000), 0);
    EXPECT_EQUAL(pace_admit(&pace, PACED_REMOTE_WRITE, 0, 60000), 1000);
    pace_clear(&pace);
}
