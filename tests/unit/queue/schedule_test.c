#include "queue/schedule.h"
#include "unit/test.h"

enum {
    PAGE = 512,
    MAX_ITEMS = 128,
};

/* What the state log would hold. An empty item is absent. */
struct saved {
    struct buffer items[MAX_ITEMS];
};

static struct fingerprint name_of(uint64_t number)
{
    return fingerprint_of(slice_of(&number, sizeof number), 7);
}

/* The name 0 is none. */
static void add(struct schedule *schedule, uint64_t number, uint64_t due_ms, uint64_t name)
{
    struct fingerprint fingerprint = name_of(name);
    schedule_add(schedule, (struct scheduled){number, due_ms}, name != 0 ? &fingerprint : NULL);
}

static uint64_t take_first(struct schedule *schedule)
{
    struct scheduled first;
    EXPECT(schedule_first(schedule, &first));
    EXPECT(schedule_remove(schedule, first.number));
    return first.number;
}

/* UINT64_MAX if no message has the name. */
static uint64_t number_named(const struct schedule *schedule, uint64_t name)
{
    struct scheduled found;
    return schedule_find(schedule, name_of(name), &found) ? found.number : UINT64_MAX;
}

/* Returns how many bytes it wrote. */
static size_t save(struct schedule *schedule, struct saved *saved)
{
    size_t size = 0;
    struct buffer value = {0};
    for (uint64_t item; schedule_save_item(schedule, &item, &value);) {
        EXPECT(item < MAX_ITEMS);
        EXPECT(value.size > 0 || saved->items[item].size > 0);
        size += value.size;
        buffer_free(&saved->items[item]);
        saved->items[item] = buffer_take(&value);
    }
    return size;
}

static void restore(struct schedule *schedule, const struct saved *saved)
{
    schedule_clear(schedule);
    for (uint64_t item = 0; item < MAX_ITEMS; item++) {
        if (saved->items[item].size > 0)
            EXPECT(schedule_restore_item(schedule, item, buffer_slice(&saved->items[item])));
    }
}

/* Every test ends here: an emptied schedule leaves nothing, in memory or saved. */
static void finish(struct schedule *schedule, struct saved *saved)
{
    schedule_remove_all(schedule);
    EXPECT_EQUAL(save(schedule, saved), 0);
    EXPECT(schedule->parts == NULL);
    for (size_t item = 0; item < MAX_ITEMS; item++)
        EXPECT_EQUAL(saved->items[item].size, 0);
}

TEST(messages_fall_due_by_time_and_then_by_number)
{
    struct schedule schedule = {0};
    add(&schedule, 3, SCHEDULE_MAX_DUE_MS, 0);
    add(&schedule, 4, 200, 0);
    add(&schedule, 5, 200, 0);
    add(&schedule, 9000, 200, 0);
    add(&schedule, UINT64_MAX, 0, 0);
    EXPECT_EQUAL(schedule.latest_due_ms, SCHEDULE_MAX_DUE_MS);
    const uint64_t order[] = {UINT64_MAX, 4, 5, 9000, 3};
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
        EXPECT_EQUAL(take_first(&schedule), order[i]);
    EXPECT(!schedule_first(&schedule, &(struct scheduled){0}));
    EXPECT(schedule.parts == NULL);
}

TEST(the_upcoming_messages_are_the_first_of_each_page)
{
    struct schedule schedule = {0};
    add(&schedule, 0, 300, 0);
    add(&schedule, 1, 200, 0);
    add(&schedule, PAGE, 100, 0);
    struct scheduled upcoming[3];
    EXPECT_EQUAL(schedule_upcoming(&schedule, upcoming, 3), 2);
    EXPECT(upcoming[0].number == PAGE && upcoming[1].number == 1);
    schedule_clear(&schedule);
}

TEST(a_name_that_passed_to_a_later_message_never_goes_back)
{
    struct schedule schedule = {0};
    struct saved saved = {0};
    add(&schedule, 0, 500, 1);
    save(&schedule, &saved);
    add(&schedule, PAGE, 100, 1);
    EXPECT_EQUAL(number_named(&schedule, 1), PAGE);
    EXPECT_EQUAL(take_first(&schedule), PAGE);
    save(&schedule, &saved);
    restore(&schedule, &saved);
    EXPECT_EQUAL(number_named(&schedule, 1), UINT64_MAX);
    EXPECT_EQUAL(take_first(&schedule), 0);
    finish(&schedule, &saved);
}

TEST(names_that_the_index_cannot_tell_apart_stay_apart)
{
    struct schedule schedule = {0};
    const struct fingerprint names[] = {{5, 0}, {5, UINT64_C(1) << 63}};
    struct scheduled found;
    schedule_add(&schedule, (struct scheduled){0, 100}, &names[0]);
    EXPECT(!schedule_find(&schedule, names[1], &found));
    schedule_add(&schedule, (struct scheduled){1, 100}, &names[1]);
    for (uint64_t i = 0; i < 2; i++) {
        EXPECT(schedule_find(&schedule, names[i], &found));
        EXPECT_EQUAL(found.number, i);
    }
    schedule_clear(&schedule);
}

TEST(a_checkpoint_costs_a_few_bytes_for_each_page_that_lost_a_message_or_a_name)
{
    const uint64_t count = 40 * (uint64_t)PAGE;
    struct schedule schedule = {0};
    struct saved saved = {0};
    for (uint64_t i = 0; i < count; i++)
        add(&schedule, i, 1000 + i % PAGE, i + 1);
    EXPECT(save(&schedule, &saved) < 19 * count);
    EXPECT_EQUAL(save(&schedule, &saved), 0);
    for (int i = 0; i < 10; i++)
        take_first(&schedule);
    EXPECT_EQUAL(save(&schedule, &saved), 10 * 64);
    add(&schedule, count, 1000, count);
    EXPECT(save(&schedule, &saved) < 160);
    finish(&schedule, &saved);
}

TEST(the_saved_form_shrinks_as_a_page_empties)
{
    struct schedule schedule = {0};
    struct saved saved = {0};
    for (uint64_t i = 0; i < PAGE; i++)
        add(&schedule, i, i, i + 1);
    while (schedule.count > 1) {
        take_first(&schedule);
        save(&schedule, &saved);
    }
    EXPECT(saved.items[0].size + saved.items[1].size < 32);
    finish(&schedule, &saved);
}

TEST(a_malformed_item_is_refused_and_changes_nothing)
{
    struct schedule schedule = {0};
    const struct slice roll = SLICE("\0\2\0\2"); /* slots 0 and 1 */
    char marks[128] = {1};
    EXPECT(!schedule_restore_item(&schedule, 1, slice_of(marks, 64)));
    EXPECT(!schedule_restore_item(&schedule, 0, SLICE("")));
    EXPECT(!schedule_restore_item(&schedule, 0, SLICE("\0\2\0")));     /* no time */
    EXPECT(!schedule_restore_item(&schedule, 0, SLICE("\1\2short")));  /* part of a name */
    EXPECT(!schedule_restore_item(&schedule, 0, SLICE("\x80\x08\2"))); /* slot 512 */
    EXPECT(!schedule_restore_item(&schedule, 0, SLICE("\0\1")));       /* a time below 0 */
    EXPECT(!schedule_restore_item(&schedule, UINT64_MAX - 1, roll));
    EXPECT(schedule.parts == NULL);

    EXPECT(schedule_restore_item(&schedule, 2, roll));
    EXPECT(!schedule_restore_item(&schedule, 2, roll));
    EXPECT(!schedule_restore_item(&schedule, 0, roll));
    EXPECT(!schedule_restore_item(&schedule, 5, slice_of(marks, 64)));
    EXPECT(!schedule_restore_item(&schedule, 3, slice_of(marks, 63)));
    EXPECT(!schedule_restore_item(&schedule, 3, slice_of(marks, 72)));
    EXPECT(!schedule_restore_item(&schedule, 3, slice_of((char[64]){0}, 64)));
    EXPECT(!schedule_restore_item(&schedule, 3, slice_of((char[64]){5}, 64)));
    marks[64] = 1; /* a name that it never had */
    EXPECT(!schedule_restore_item(&schedule, 3, slice_of(marks, 128)));
    EXPECT_EQUAL(schedule.count, 2);
    EXPECT(schedule_restore_item(&schedule, 3, slice_of(marks, 64)));
    EXPECT_EQUAL(schedule.count, 1);
    schedule_clear(&schedule);
}

/* Two schedules get the same calls as a plain list. One of them is often restored. */
struct trial {
    GRand *random;
    int32_t names;
    int32_t times;
    GArray *model; /* of struct modelled, by number */
    uint64_t next_number;
    struct schedule schedules[2];
    struct saved saved[2];
};

struct modelled {
    struct scheduled message;
    uint64_t name;
};

static uint64_t below(struct trial *trial, uint64_t bound)
{
    return (uint64_t)g_rand_int_range(trial->random, 0, (int32_t)bound);
}

static struct modelled *modelled_at(const struct trial *trial, size_t position)
{
    return &g_array_index(trial->model, struct modelled, position);
}

static void add_one(struct trial *trial)
{
    trial->next_number += below(trial, 300) == 0 ? below(trial, 700) : 0;
    struct modelled added = {{trial->next_number++, below(trial, trial->times)},
                             below(trial, 2) * below(trial, trial->names)};
    for (size_t i = 0; i < trial->model->len; i++) {
        if (modelled_at(trial, i)->name == added.name)
            modelled_at(trial, i)->name = 0;
    }
    g_array_append_val(trial->model, added);
    for (int i = 0; i < 2; i++)
        add(&trial->schedules[i], added.message.number, added.message.due_ms, added.name);
}

static size_t position_of_first(const struct trial *trial)
{
    size_t first = 0;
    for (size_t i = 1; i < trial->model->len; i++) {
        if (modelled_at(trial, i)->message.due_ms < modelled_at(trial, first)->message.due_ms)
            first = i;
    }
    return first;
}

static void remove_one(struct trial *trial)
{
    size_t position = below(trial, 2) ? position_of_first(trial) : below(trial, trial->model->len);
    for (int i = 0; i < 2; i++) {
        uint64_t number = modelled_at(trial, position)->message.number;
        EXPECT(schedule_remove(&trial->schedules[i], number));
        EXPECT(!schedule_remove(&trial->schedules[i], number));
    }
    g_array_remove_index(trial->model, position);
}

static void checkpoint(struct trial *trial)
{
    for (int i = 0; i < 2; i++)
        save(&trial->schedules[i], &trial->saved[i]);
    if (below(trial, 2) == 0) {
        restore(&trial->schedules[1], &trial->saved[1]);
        EXPECT_EQUAL(save(&trial->schedules[1], &trial->saved[1]), 0);
    }
}

static void expect_as_model(struct trial *trial, const struct schedule *schedule)
{
    uint64_t name = 1 + below(trial, trial->names);
    uint64_t from = below(trial, trial->next_number + 2);
    uint64_t to = below(trial, 4) == 0 ? UINT64_MAX : below(trial, trial->next_number + 2);
    g_autoptr(GArray) list = schedule_list_between(schedule, from, to);
    uint64_t listed = 0;
    uint64_t latest_ms = 0;
    uint64_t named = UINT64_MAX;
    for (size_t i = 0; i < trial->model->len; i++) {
        struct scheduled message = modelled_at(trial, i)->message;
        latest_ms = MAX(latest_ms, message.due_ms);
        named = modelled_at(trial, i)->name == name ? message.number : named;
        if (message.number >= from && message.number < to)
            EXPECT(listed < list->len && g_array_index(list, uint64_t, listed++) == message.number);
    }
    EXPECT_EQUAL(list->len, listed);
    EXPECT_EQUAL(schedule_count_between(schedule, from, to), listed);
    EXPECT_EQUAL(schedule->count, trial->model->len);
    EXPECT_EQUAL(schedule->latest_due_ms, latest_ms);
    EXPECT_EQUAL(number_named(schedule, name), named);

    struct scheduled first;
    EXPECT_EQUAL(schedule_first(schedule, &first), trial->model->len > 0);
    if (trial->model->len > 0)
        assert_memory_equal(&first, &modelled_at(trial, position_of_first(trial))->message,
                            sizeof first);
}

static void step(struct trial *trial, uint64_t percent_adds)
{
    if (below(trial, 100) < percent_adds)
        add_one(trial);
    else if (trial->model->len > 0)
        remove_one(trial);
    if (below(trial, 3000) == 0) {
        g_array_set_size(trial->model, 0);
        for (int i = 0; i < 2; i++)
            schedule_remove_all(&trial->schedules[i]);
    }
    if (below(trial, 40) == 0)
        checkpoint(trial);
    expect_as_model(trial, &trial->schedules[below(trial, 2)]);
}

TEST(a_schedule_agrees_with_a_plain_list_whether_or_not_it_is_restored)
{
    for (uint32_t seed = 0; seed < 12; seed++) {
        struct trial trial = {
            .random = g_rand_new_with_seed(seed),
            .names = seed % 3 == 0 ? 10 : 1000,
            .times = seed % 2 == 0 ? 8 : INT32_MAX,
            .model = g_array_new(false, false, sizeof(struct modelled)),
        };
        const uint64_t percent_adds[] = {95, 50, 10, 45, 70, 0};
        for (size_t i = 0; i < 1000 * G_N_ELEMENTS(percent_adds); i++)
            step(&trial, percent_adds[i / 1000]);
        for (int i = 0; i < 2; i++)
            finish(&trial.schedules[i], &trial.saved[i]);
        g_array_unref(trial.model);
        g_rand_free(trial.random);
    }
}

static void restore_item(void *copy, uint64_t item, struct slice saved)
{
    EXPECT(schedule_restore_item(copy, item, saved));
}

TEST(a_listing_has_all_that_waits_and_leaves_the_changes_to_be_saved)
{
    struct schedule schedule = {0};
    struct saved saved = {0};
    for (uint64_t number = 0; number < PAGE + 10; number++)
        add(&schedule, number, 9000 - number, number + 1);
    save(&schedule, &saved);
    EXPECT(schedule_remove(&schedule, 5));
    add(&schedule, PAGE + 10, 9500, 1); /* which takes the first one's name */

    struct schedule copy = {0};
    schedule_list_items(&schedule, restore_item, &copy);
    EXPECT_EQUAL(copy.count, PAGE + 10);
    EXPECT_EQUAL(number_named(&copy, 1), PAGE + 10);
    EXPECT_EQUAL(number_named(&copy, 6), UINT64_MAX);
    EXPECT_EQUAL(take_first(&copy), PAGE + 9);

    EXPECT(save(&schedule, &saved) > 0);
    restore(&copy, &saved);
    EXPECT(!schedule_remove(&copy, 5));
    schedule_clear(&copy);
    finish(&schedule, &saved);
}
