/* An entry's key is the first offset of a group, and its value has a bit for each that is live. */
#include "queue/priority_contents.h"

enum {
    GROUP_OFFSETS = 32,
};

static uint64_t group_of(uint64_t offset)
{
    return offset - offset % GROUP_OFFSETS;
}

void live_contents_mark(struct live_contents *contents, uint64_t offset, bool is_live)
{
    struct order_walk walk;
    struct order_entry group;
    order_walk_from(&walk, &contents->groups, group_of(offset));
    if (order_walk_next(&walk, &group) && group.key == group_of(offset))
        order_remove(&contents->groups, group, NULL);
    else
        group = (struct order_entry){.key = group_of(offset)};

    uint32_t bit = UINT32_C(1) << offset % GROUP_OFFSETS;
    group.value = is_live ? group.value | bit : group.value & ~bit;
    if (group.value != 0)
        order_insert(&contents->groups, group, NULL);
}

static uint32_t bits_before(struct order_entry group, uint64_t offset)
{
    uint64_t count = offset > group.key ? MIN(offset - group.key, (uint64_t)GROUP_OFFSETS) : 0;
    return group.value & (uint32_t)((UINT64_C(1) << count) - 1);
}

uint64_t live_contents_between(const struct live_contents *contents, uint64_t from, uint64_t to,
                               GArray *offsets)
{
    uint64_t count = 0;
    struct order_walk walk;
    order_walk_from(&walk, &contents->groups, group_of(from));
    for (struct order_entry group; order_walk_next(&walk, &group) && group.key < to;) {
        uint32_t bits = bits_before(group, to) & ~bits_before(group, from);
        count += (uint64_t)__builtin_popcount(bits);
        for (; offsets != NULL && bits != 0; bits &= bits - 1) {
            uint64_t offset = group.key + (uint64_t)__builtin_ctz(bits);
            g_array_append_val(offsets, offset);
        }
    }
    return count;
}

void live_contents_clear(struct live_contents *contents)
{
    order_clear(&contents->groups);
}
