#include "queue/priority_order.h"
#include "unit/test.h"

#include <glib.h>

enum {
    VALUES = 20000, /* enough for three levels */
};

/* The entry with the value v has the key v / tied, and ties go to the higher value. */
struct ordered {
    struct order order;
    uint32_t tied;
    bool has[VALUES];
};

static uint64_t tie_count;

static bool higher_precedes(const void *context, uint32_t left, uint32_t right)
{
    const struct ordered *ordered = context;
    EXPECT(ordered->has[left] && ordered->has[right]);
    tie_count++;
    return left > right;
}

static void toggle(struct ordered *ordered, uint32_t value)
{
    struct tie_breaker ties = {higher_precedes, ordered};
    struct order_entry entry = {value / ordered->tied, value};
    if (ordered->has[value]) {
        order_remove(&ordered->order, entry, &ties);
        ordered->has[value] = false;
    } else {
        ordered->has[value] = true;
        order_insert(&ordered->order, entry, &ties);
    }
}

static void expect_walk_from(const struct ordered *ordered, uint32_t key)
{
    struct order_walk walk;
    struct order_entry entry;
    order_walk_from(&walk, &ordered->order, key);
    for (; key < VALUES / ordered->tied; key++) {
        for (uint32_t value = (key + 1) * ordered->tied; value-- > key * ordered->tied;) {
            if (ordered->has[value])
                EXPECT(order_walk_next(&walk, &entry) && entry.key == key && entry.value == value);
        }
    }
    EXPECT(!order_walk_next(&walk, &entry));
}

/* With a stride that shares no factor with their number, it reaches each value once. */
static void toggle_all(struct ordered *ordered, uint32_t stride)
{
    for (uint32_t i = 0; i < VALUES; i++) {
        toggle(ordered, i * stride % VALUES);
        if (i % 4999 == 0) {
            expect_walk_from(ordered, 0);
            expect_walk_from(ordered, i / ordered->tied);
        }
    }
}

TEST(an_order_stays_sorted_and_breaks_ties_in_logarithmic_time_however_it_fills_and_empties)
{
    static const uint32_t tied[] = {1, 100, VALUES};
    static const uint32_t strides[] = {1, VALUES - 1, 7919, 1};
    for (size_t i = 0; i < G_N_ELEMENTS(tied); i++) {
        for (size_t j = 0; j + 1 < G_N_ELEMENTS(strides); j++) {
            g_autofree struct ordered *ordered = g_new0(struct ordered, 1);
            ordered->tied = tied[i];
            tie_count = 0;
            toggle_all(ordered, strides[j]);
            toggle_all(ordered, strides[j + 1]);
            EXPECT(ordered->order.root == NULL);
            EXPECT(tie_count < UINT64_C(2) * VALUES * 20);
        }
    }
}

TEST(a_cleared_order_is_empty)
{
    struct order order = {0};
    for (uint32_t i = VALUES; i > 0; i--)
        order_insert(&order, (struct order_entry){7, i}, NULL);
    EXPECT_EQUAL(order_first(&order).value, 1);
    order_clear(&order);
    EXPECT_EQUAL(order_first(&order).key, UINT64_MAX);
}
