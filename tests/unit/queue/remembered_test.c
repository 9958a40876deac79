#include "queue/remembered.h"
#include "unit/test.h"

static struct fingerprint id_of(uint64_t number)
{
    return fingerprint_of(slice_of(&number, sizeof number), 7);
}

/* Returns how many pages were saved, and restores each into `copy` if there is one. */
static int save_changes(struct remembered *ids, struct remembered *copy)
{
    int pages = 0;
    struct buffer saved = {0};
    for (uint64_t number; remembered_save_page(ids, &number, &saved); saved.size = 0, pages++)
        EXPECT(copy == NULL || remembered_restore_page(copy, number, buffer_slice(&saved)));
    buffer_free(&saved);
    return pages;
}

TEST(an_id_is_remembered_until_its_time_and_no_longer)
{
    struct remembered ids = {0};
    EXPECT(!remembered_has(&ids, id_of(1), 0));
    remembered_add(&ids, id_of(1), 500);
    EXPECT(remembered_has(&ids, id_of(1), 499));
    EXPECT(!remembered_has(&ids, id_of(1), 500));
    EXPECT(!remembered_has(&ids, id_of(2), 0));
    remembered_clear(&ids);
}

TEST(an_id_that_came_again_outlives_the_page_of_its_first_coming)
{
    struct remembered ids = {0};
    for (uint64_t i = 0; i < 200; i++)
        remembered_add(&ids, id_of(i), 500);
    remembered_add(&ids, id_of(0), 9000);
    EXPECT_EQUAL(remembered_next_lapse_ms(&ids), 500);
    remembered_forget_page(&ids);
    EXPECT(remembered_has(&ids, id_of(0), 8999));
    EXPECT_EQUAL(remembered_next_lapse_ms(&ids), 9000);

    remembered_forget_page(&ids);
    EXPECT_EQUAL(ids.count, 0);
    EXPECT(ids.index.shards == NULL);
    EXPECT_EQUAL(save_changes(&ids, NULL), 0);
}

TEST(an_id_with_a_long_window_keeps_no_later_page_but_the_one_that_cancels_it)
{
    struct remembered ids = {0};
    for (uint64_t i = 0; i < 1280; i++)
        remembered_add(&ids, id_of(i), i == 0 ? 9000 : 500);
    remembered_add(&ids, id_of(0), 0);
    while (remembered_next_lapse_ms(&ids) <= 500)
        remembered_forget_page(&ids);
    EXPECT_EQUAL(ids.count, 129);

    struct remembered copy = {0};
    EXPECT_EQUAL(save_changes(&ids, &copy), 2);
    EXPECT(!remembered_has(&copy, id_of(0), 500));
    remembered_clear(&ids);
    remembered_clear(&copy);
}

TEST(a_checkpoint_saves_only_the_pages_that_changed)
{
    struct remembered ids = {0};
    struct remembered copy = {0};
    for (uint64_t i = 0; i < 1000; i++)
        remembered_add(&ids, id_of(i), 500 + i);
    EXPECT_EQUAL(save_changes(&ids, &copy), 8);
    EXPECT_EQUAL(save_changes(&ids, NULL), 0);
    remembered_add(&ids, id_of(1000), 500);
    EXPECT_EQUAL(save_changes(&ids, NULL), 1);

    EXPECT_EQUAL(copy.count, 1000);
    for (uint64_t i = 0; i < 1000; i++)
        EXPECT_EQUAL(remembered_has(&copy, id_of(i), 1000), i > 500);
    remembered_clear(&ids);
    remembered_clear(&copy);
}

TEST(the_last_word_on_an_id_holds_as_pages_are_forgotten)
{
    enum {
        IDS = 700
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint64_t until_ms[IDS] = {0};
    struct remembered ids = {0};
    for (uint64_t now_ms = 1; now_ms < 30000; now_ms++) {
        int32_t i = g_rand_int_range(random, 0, IDS);
        remembered_prefetch(&ids, id_of(i));
        EXPECT_EQUAL(remembered_has(&ids, id_of(i), now_ms), now_ms < until_ms[i]);
        until_ms[i] = now_ms % 10 == 0 ? 0 : now_ms + g_rand_int_range(random, 1, 1000);
        remembered_add(&ids, id_of(i), until_ms[i]);
        while (remembered_next_lapse_ms(&ids) <= now_ms)
            remembered_forget_page(&ids);
        EXPECT(ids.index.count <= IDS);
    }
    remembered_clear(&ids);
}

static void restore_page(void *copy, uint64_t number, struct slice saved)
{
    EXPECT(remembered_restore_page(copy, number, saved));
}

TEST(a_listing_in_steps_has_every_id_and_leaves_the_unsaved_ones_to_be_saved)
{
    struct remembered ids = {0};
    for (uint64_t i = 0; i < 300; i++) {
        remembered_add(&ids, id_of(i), 500 + i);
        if (i == 200)
            save_changes(&ids, NULL);
    }
    struct remembered copy = {0};
    remembered_list_pages(&ids, 0, 1, restore_page, &copy);
    EXPECT_EQUAL(copy.count, 128);
    remembered_list_pages(&ids, 1, 5, restore_page, &copy);
    EXPECT_EQUAL(copy.count, 256);
    remembered_list_pages(&ids, 2, 0, restore_page, &copy);
    for (uint64_t i = 0; i < 300; i++)
        EXPECT(remembered_has(&copy, id_of(i), 499 + i) &&
               !remembered_has(&copy, id_of(i), 500 + i));
    EXPECT_EQUAL(save_changes(&ids, NULL), 2);
    remembered_clear(&copy);
    remembered_clear(&ids);
}

TEST(an_id_keeps_its_number_through_a_save_among_ids_that_have_none)
{
    struct remembered ids = {0};
    struct remembered copy = {0};
    for (uint64_t i = 0; i < 400; i++) {
        remembered_add(&ids, id_of(i), 500 + i);
        if (i > 150 && i % 3 == 0)
            remembered_number_last(&ids, UINT64_MAX - i);
    }
    EXPECT_EQUAL(save_changes(&ids, &copy), 4);
    for (uint64_t i = 0; i < 400; i++) {
        EXPECT_EQUAL(remembered_number(&copy, id_of(i)),
                     i > 150 && i % 3 == 0 ? UINT64_MAX - i : 0);
        EXPECT(remembered_has(&copy, id_of(i), 499 + i) &&
               !remembered_has(&copy, id_of(i), 500 + i));
    }
    remembered_clear(&ids);
    remembered_clear(&copy);
}
