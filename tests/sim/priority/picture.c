#include "picture.h"

#include <inttypes.h>

struct picture *picture_begin(const struct picture *model)
{
    struct picture *picture = g_memdup2(model, sizeof *model);
    picture->variants = g_array_sized_new(false, false, sizeof(struct variant), 2 * CALL_IDS);
    return picture;
}

struct picture *picture_create(void)
{
    struct picture *picture = picture_begin(&(struct picture){.news = NO_NEWS});
    for (uint32_t number = 0; number < CALL_IDS; number++)
        picture_keep(picture, variant_gone(number, NO_NEWS));
    return picture;
}

void picture_free(void *picture)
{
    g_array_unref(((struct picture *)picture)->variants);
    g_free(picture);
}

static struct variant *variant_at(const struct picture *picture, guint index)
{
    return &g_array_index(picture->variants, struct variant, index);
}

static bool are_alike(const struct variant *left, const struct variant *right)
{
    return left->number == right->number && left->exists == right->exists &&
           left->has_ttl == right->has_ttl && left->is_overdue == right->is_overdue &&
           left->is_unseen == right->is_unseen && left->state == right->state &&
           left->mark == right->mark &&
           memcmp(&left->traits, &right->traits, sizeof left->traits) == 0 &&
           intervals_meet(left->score, right->score) &&
           intervals_meet(left->until_ms, right->until_ms) &&
           intervals_meet(left->expires_ms, right->expires_ms);
}

static void widen(struct interval *interval, struct interval other)
{
    *interval = (struct interval){MIN(interval->low, other.low), MAX(interval->high, other.high)};
}

void picture_keep(struct picture *picture, struct variant variant)
{
    for (guint i = picture->variants->len;
         i-- > 0 && variant_at(picture, i)->number == variant.number;) {
        struct variant *kept = variant_at(picture, i);
        if (!are_alike(kept, &variant))
            continue;
        widen(&kept->score, variant.score);
        widen(&kept->until_ms, variant.until_ms);
        widen(&kept->expires_ms, variant.expires_ms);
        widen(&kept->birth, variant.birth);
        kept->news = kept->news == variant.news ? kept->news : NO_NEWS;
        return;
    }
    g_array_append_val(picture->variants, variant);
}

uint32_t picture_numbers(const struct picture *picture)
{
    uint32_t numbers = 0;
    FOR_EACH_VARIANT (variant, picture)
        numbers |= 1U << variant->number;
    return numbers;
}

bool picture_require(struct picture *picture, enum mark mark, uint64_t count)
{
    uint32_t with = 0;
    uint32_t without = 0;
    FOR_EACH_VARIANT (variant, picture)
        *(variant->mark == mark ? &with : &without) |= 1U << variant->number;
    uint64_t fewest = (uint64_t)__builtin_popcount(with & ~without);
    uint64_t most = (uint64_t)__builtin_popcount(with);
    for (guint i = picture->variants->len; i-- > 0;) {
        const struct variant *variant = variant_at(picture, i);
        if ((with & without & 1U << variant->number) != 0 &&
            count == (variant->mark == mark ? fewest : most))
            g_array_remove_index(picture->variants, i);
    }
    return fewest <= count && count <= most;
}

static bool are_same(struct interval left, struct interval right)
{
    return left.low == right.low && left.high == right.high;
}

bool pictures_are_equal(const struct picture *left, const struct picture *right)
{
    if (left->variants->len != right->variants->len)
        return false;
    for (guint i = 0; i < left->variants->len; i++) {
        const struct variant *one = variant_at(left, i);
        const struct variant *other = variant_at(right, i);
        if (!are_alike(one, other) || !are_same(one->score, other->score) ||
            !are_same(one->until_ms, other->until_ms) ||
            !are_same(one->expires_ms, other->expires_ms) || !are_same(one->birth, other->birth))
            return false;
    }
    return true;
}

struct picture *pictures_blend(const struct picture *left, const struct picture *right)
{
    struct picture *blend = picture_begin(left);
    blend->births = MAX(left->births, right->births);
    blend->news = left->news == right->news ? left->news : NO_NEWS;
    guint next = 0;
    FOR_EACH_VARIANT (variant, left) {
        while (next < right->variants->len && variant_at(right, next)->number <= variant->number)
            picture_keep(blend, *variant_at(right, next++));
        picture_keep(blend, *variant);
    }
    return blend;
}

static void describe_interval(const char *name, struct interval interval, GString *out)
{
    g_string_append_printf(out, " %s %.15g", name, interval.low);
    if (interval.high > interval.low)
        g_string_append_printf(out, "+%.15g", interval.high - interval.low);
}

void picture_describe(const struct picture *picture, GString *out)
{
    g_string_append_printf(out, "\n  it may have had a limit of %" PRIu64 " and",
                           picture->max_elements);
    FOR_EACH_VARIANT (variant, picture) {
        g_string_append_printf(out, "\n    m%u", variant->number);
        if (!variant->exists) {
            g_string_append(out, " absent");
            continue;
        }
        g_string_append_printf(out, " state %u%s%s", variant->state,
                               variant->is_overdue ? " overdue" : "",
                               variant->is_unseen ? " unseen" : "");
        describe_interval("score", variant->score, out);
        describe_interval("until", variant->until_ms, out);
        describe_interval("expires", variant->expires_ms, out);
        traits_describe(&variant->traits, out);
    }
}
