/* picture.h: what one queue may hold, after one order of its commands. No client can tell just when
 * a command was decided, or whether a lease has been ended yet. So scores and times are intervals,
 * and each message has one or more variants, of which one is true. */
#pragma once

#include "call.h"

/* What a command's answer counts. */
enum mark {
    MARK_NONE,
    MARK_CREATED,
    MARK_UPDATED,
    MARK_REMOVED,
    MARK_OF_STATE, /* plus a priority_state */
};

#define NO_NEWS TALLY_EVENT_COUNT

struct variant {
    uint32_t number;
    bool exists; /* otherwise the rest is zero, but for the last two */
    bool has_ttl;
    bool is_overdue; /* a lease has lapsed, so its rank is 0 */
    bool is_unseen;  /* it was pulled by a call that failed, and may be given back at any time */
    enum priority_state state;
    struct traits traits;
    struct interval score;
    struct interval until_ms;
    struct interval expires_ms;
    struct interval birth; /* orders those that never expire */

    enum mark mark;
    enum tally_event news; /* to be counted, once no other variant is left */
};

struct picture {
    GArray *variants; /* by number */
    uint64_t max_elements;
    double births;
    uint32_t taken; /* the set of the calls that it includes and that are still open */
    enum tally_event news;
};

#define FOR_EACH_VARIANT(item, picture)                                                            \
    for (struct variant * (item) = (struct variant *)(void *)(picture)->variants->data,            \
                          *item##_end = (item) + (picture)->variants->len;                         \
         (item) < item##_end; (item)++)

static inline struct interval interval_at(double value)
{
    return (struct interval){value, value};
}

static inline struct interval interval_plus(struct interval interval, double amount)
{
    return (struct interval){interval.low + amount, interval.high + amount};
}

static inline bool intervals_meet(struct interval left, struct interval right)
{
    return left.low <= right.high && right.low <= left.high;
}

static inline struct variant variant_gone(uint32_t number, enum tally_event news)
{
    return (struct variant){.number = number, .news = news};
}

/* Of a queue that holds nothing. */
struct picture *picture_create(void);

/* Like `model` but for its variants, of which it has none yet. */
struct picture *picture_begin(const struct picture *model);

void picture_free(void *picture);

/* Numbers must not fall. One that is much like an earlier variant widens that instead. */
void picture_keep(struct picture *picture, struct variant variant);

/* The set of the numbers that have a variant. */
uint32_t picture_numbers(const struct picture *picture);

/* Drops the variants that cannot be if just `count` messages have the mark. False if none can. */
bool picture_require(struct picture *picture, enum mark mark, uint64_t count);

bool pictures_are_equal(const struct picture *left, const struct picture *right);

/* One that allows all that either does. */
struct picture *pictures_blend(const struct picture *left, const struct picture *right);

void picture_describe(const struct picture *picture, GString *out);
