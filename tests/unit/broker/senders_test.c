#include "broker/outbox/senders.h"

#include "unit/test.h"

static void note(struct senders *senders, uint64_t node, uint64_t run, uint64_t next_offset)
{
    struct buffer record = {0};
    senders_put_progress(&record, (struct sender_progress){node, run, next_offset});
    struct error error;
    EXPECT(senders_apply(senders, buffer_slice(&record), &error));
    buffer_free(&record);
}

TEST(each_run_of_each_sender_has_its_own_progress)
{
    struct senders senders = {0};
    note(&senders, 1, 7, 100);
    note(&senders, 2, 7, 5);
    note(&senders, 1, 9, 40);
    note(&senders, 1, 7, 120);

    EXPECT_EQUAL(senders_next_offset(&senders, 1, 7), 120);
    EXPECT_EQUAL(senders_next_offset(&senders, 1, 9), 40);
    EXPECT_EQUAL(senders_next_offset(&senders, 2, 7), 5);
    EXPECT_EQUAL(senders_next_offset(&senders, 2, 9), 0);
    EXPECT_EQUAL(senders_count(&senders), 3);
    senders_clear(&senders);
}

TEST(a_sender_that_keeps_restarting_pushes_out_only_its_own_oldest_runs)
{
    struct senders senders = {0};
    note(&senders, 2, 1, 5);
    for (uint64_t run = 1; run <= 100; run++)
        note(&senders, 1, run, run);

    EXPECT_EQUAL(senders_count(&senders), SENDERS_RUNS_EACH + 1);
    EXPECT_EQUAL(senders_next_offset(&senders, 2, 1), 5);
    EXPECT_EQUAL(senders_next_offset(&senders, 1, 100 - SENDERS_RUNS_EACH), 0);
    EXPECT_EQUAL(senders_next_offset(&senders, 1, 101 - SENDERS_RUNS_EACH),
                 101 - SENDERS_RUNS_EACH);
    senders_clear(&senders);
}

TEST(a_saved_memory_lacks_only_the_senders_that_were_forgotten)
{
    struct senders senders = {0};
    note(&senders, 1, 7, 100);
    note(&senders, 2, 8, 5);
    note(&senders, 1, 9, 140);
    note(&senders, 1, 0, 0);

    struct buffer value = {0};
    senders_save(&senders, &value);
    senders_clear(&senders);
    struct error error;
    EXPECT(senders_apply(&senders, buffer_slice(&value), &error));
    EXPECT_EQUAL(senders_count(&senders), 1);
    EXPECT_EQUAL(senders_next_offset(&senders, 2, 8), 5);
    buffer_free(&value);
    senders_clear(&senders);
}
