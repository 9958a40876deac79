#include "rules.h"

#define ALL_NUMBERS ((1U << CALL_IDS) - 1)
#define AFTER_ANY_TIME_MS 1e15

struct hearing {
    const struct ranked_call *call;
    bool is_blind; /* there is no answer to go by */
    struct interval now;
    const struct picture *before;
    struct picture *after;
};

static double clamped(double score)
{
    return CLAMP(score, 0, PRIORITY_MAX_SCORE);
}

static uint32_t count_of(uint32_t numbers)
{
    return (uint32_t)__builtin_popcount(numbers);
}

static bool may_live(const struct variant *variant, struct interval now)
{
    return variant->exists && (!variant->has_ttl || variant->expires_ms.high > now.low);
}

static bool may_be_dead(const struct variant *variant, struct interval now)
{
    return !variant->exists || (variant->has_ttl && variant->expires_ms.low <= now.high);
}

static bool is_surely_due(const struct variant *variant, double now_ms)
{
    return variant->state != PRIORITY_WAITING && variant->until_ms.high <= now_ms;
}

static struct interval rank_of(const struct variant *variant)
{
    return variant->is_overdue ? interval_at(0) : variant->score;
}

/* Time */

static struct interval place_in_eviction(const struct variant *variant)
{
    return variant->has_ttl ? variant->expires_ms
                            : interval_plus(variant->birth, AFTER_ANY_TIME_MS);
}

/* Only if the limit can be filled with others that outlast it. */
static bool may_be_evicted(const struct picture *picture, const struct variant *variant)
{
    if (picture->max_elements == 0)
        return false;
    uint32_t others = 0;
    FOR_EACH_VARIANT (other, picture) {
        if (other->exists && place_in_eviction(other).high >= place_in_eviction(variant).low)
            others |= 1U << other->number;
    }
    return count_of(others & ~(1U << variant->number)) >= picture->max_elements;
}

static struct variant waiting_again(struct variant variant, enum tally_event news)
{
    variant.is_overdue |= news == TALLY_RANKED_LAPSED;
    variant.is_unseen = false;
    variant.state = PRIORITY_WAITING;
    variant.until_ms = interval_at(0);
    variant.news = news;
    return variant;
}

struct picture *rules_pass_time(const struct picture *before, double peak_ms)
{
    struct picture *after = picture_begin(before);
    FOR_EACH_VARIANT (old, before) {
        struct variant variant = *old;
        variant.mark = MARK_NONE;
        picture_keep(after, variant);
        if (!variant.exists)
            continue;
        if (variant.is_unseen)
            picture_keep(after, waiting_again(variant, TALLY_RANKED_GIVEN_BACK));
        if (variant.state == PRIORITY_PULLED && variant.until_ms.low <= peak_ms)
            picture_keep(after, waiting_again(variant, TALLY_RANKED_LAPSED));
        if (variant.state == PRIORITY_LOCKED && variant.until_ms.low <= peak_ms)
            picture_keep(after, waiting_again(variant, TALLY_RANKED_UNLOCKED));
        if (may_be_dead(&variant, interval_at(peak_ms)))
            picture_keep(after, variant_gone(variant.number, TALLY_RANKED_EXPIRED));
        else if (may_be_evicted(before, &variant))
            picture_keep(after, variant_gone(variant.number, TALLY_RANKED_EVICTED));
    }
    return after;
}

/* Adding and removing. Each of the `hear_` functions keeps what may have become of one variant. */

static void keep_marked(const struct hearing *hearing, struct variant variant, enum mark mark)
{
    variant.mark = mark;
    picture_keep(hearing->after, variant);
}

static struct variant added_to(struct variant variant, const struct item *item, struct interval now)
{
    if (!variant.exists || (item->rescores && variant.state == PRIORITY_WAITING)) {
        variant.score = item->score != 0 ? interval_at(clamped(item->score)) : now;
        variant.is_overdue = false;
    }
    variant.exists = true;
    variant.has_ttl = item->has_ttl;
    variant.expires_ms = item->has_ttl ? interval_plus(now, (double)item->ttl_ms) : interval_at(0);
    for (size_t part = 0; part < CALL_PARTS; part++) {
        if (item->parts[part] != 0)
            variant.traits.parts[part] = item->parts[part];
    }
    return variant;
}

static void keep_updated(const struct hearing *hearing, struct variant old, const struct item *item)
{
    struct variant new = added_to(old, item, hearing->now);
    bool may_be_same = memcmp(&old.traits, &new.traits, sizeof old.traits) == 0 &&
                       intervals_meet(old.expires_ms, new.expires_ms) &&
                       intervals_meet(old.score, new.score) &&
                       intervals_meet(rank_of(&old), rank_of(&new));
    bool has_vague_score =
        item->rescores && (old.score.low < old.score.high || new.score.low < new.score.high);
    if (may_be_same)
        keep_marked(hearing, new, MARK_NONE);
    if (!may_be_same || item->has_ttl || has_vague_score)
        keep_marked(hearing, new, MARK_UPDATED);
}

static void hear_add(const struct hearing *hearing, struct variant variant, const struct item *item)
{
    if (may_be_dead(&variant, hearing->now)) {
        struct variant new = added_to(variant_gone(variant.number, NO_NEWS), item, hearing->now);
        new.birth = interval_at(hearing->before->births + CALL_IDS - variant.number);
        keep_marked(hearing, new, MARK_CREATED);
    }
    if (may_live(&variant, hearing->now) && !is_surely_due(&variant, hearing->now.low))
        keep_updated(hearing, variant, item);
}

static void hear_remove(const struct hearing *hearing, struct variant variant,
                        G_GNUC_UNUSED const struct item *item)
{
    if (may_be_dead(&variant, hearing->now))
        picture_keep(hearing->after, variant);
    if (may_live(&variant, hearing->now))
        keep_marked(hearing, variant_gone(variant.number, NO_NEWS), MARK_REMOVED);
}

static void hear_delete(const struct hearing *hearing, struct variant variant,
                        G_GNUC_UNUSED const struct item *item)
{
    picture_keep(hearing->after, variant_gone(variant.number, NO_NEWS));
}

/* Settling */

static struct variant settled(struct variant variant, const struct item *item, struct interval now)
{
    struct priority_diagnostics *counters = &variant.traits.diagnostics;
    counters->acks += item->is_ack;
    counters->nacks += !item->is_ack;
    counters->consecutive_acks = item->is_ack ? counters->consecutive_acks + 1 : 0;
    counters->consecutive_nacks = item->is_ack ? 0 : counters->consecutive_nacks + 1;
    if (item->is_ack)
        variant.traits.breakpoint = item->breakpoint;

    bool locks = item->lock_ms > 0;
    variant.state = locks ? PRIORITY_LOCKED : PRIORITY_WAITING;
    variant.until_ms = locks ? interval_plus(now, (double)item->lock_ms) : interval_at(0);
    variant.is_overdue = variant.is_unseen = false;
    if (item->score != 0 || !item->is_ack)
        variant.score = interval_at(clamped(item->score));
    else
        variant.score = locks ? variant.until_ms : interval_plus(now, -item->score_subtract);
    return variant;
}

static void hear_settle(const struct hearing *hearing, struct variant variant,
                        const struct item *item)
{
    struct interval now = hearing->now;
    bool is_pulled = variant.state == PRIORITY_PULLED;
    bool may_work = item->removes || (is_pulled && !is_surely_due(&variant, now.low));
    bool may_fail = !item->removes && (!is_pulled || variant.until_ms.low <= now.high);
    if ((hearing->is_blind || !item->is_settled) && (may_fail || may_be_dead(&variant, now)))
        picture_keep(hearing->after, variant);
    if ((hearing->is_blind || item->is_settled) && may_work && may_live(&variant, now))
        picture_keep(hearing->after, item->removes ? variant_gone(variant.number, NO_NEWS)
                                                   : settled(variant, item, now));
}

/* Choosing */

static struct interval wanted_ranks(const struct hearing *hearing)
{
    struct score_range range = hearing->call->selection.range;
    return (struct interval){clamped(range.min), clamped(range.max != 0 ? range.max : G_MAXDOUBLE)};
}

static bool may_be_eligible(const struct hearing *hearing, const struct variant *variant)
{
    struct interval wanted = wanted_ranks(hearing);
    return variant->state == PRIORITY_WAITING && may_live(variant, hearing->now) &&
           wanted.low <= wanted.high && intervals_meet(rank_of(variant), wanted);
}

static bool is_surely_eligible(const struct hearing *hearing, const struct variant *variant)
{
    struct interval wanted = wanted_ranks(hearing);
    return variant->state == PRIORITY_WAITING && !may_be_dead(variant, hearing->now) &&
           wanted.low <= rank_of(variant).low && rank_of(variant).high <= wanted.high;
}

static bool surely_precedes(const struct variant *variant, struct interval rank, uint32_t number)
{
    double own = rank_of(variant).high;
    return own < rank.low || (own == rank.low && variant->number < number);
}

/* Whether it can be what was shown. If so, it becomes exactly that. */
static bool match(const struct hearing *hearing, struct variant *variant)
{
    const struct sighting *seen = &hearing->call->sightings[variant->number];
    bool fits = variant->exists && variant->state == seen->state &&
                memcmp(&variant->traits, &seen->traits, sizeof seen->traits) == 0 &&
                intervals_meet(variant->score, interval_at(seen->score)) &&
                intervals_meet(variant->until_ms, interval_at(seen->until_ms)) &&
                intervals_meet(variant->expires_ms, interval_at(seen->expires_ms)) &&
                seen->rank == (variant->is_overdue ? 0 : seen->score);
    variant->score = interval_at(seen->score);
    variant->until_ms = interval_at(seen->until_ms);
    variant->expires_ms = interval_at(seen->expires_ms);
    return fits && may_live(variant, hearing->now);
}

static struct variant pulled(const struct hearing *hearing, struct variant variant)
{
    variant.state = PRIORITY_PULLED;
    variant.until_ms = interval_plus(hearing->now, (double)hearing->call->lease_ms);
    variant.is_unseen = hearing->is_blind;
    return variant;
}

static void hear_choice(const struct hearing *hearing, struct variant variant,
                        G_GNUC_UNUSED const struct item *item)
{
    const struct ranked_call *call = hearing->call;
    const struct sighting *seen = &call->sightings[variant.number];
    if (!seen->is_shown) {
        struct interval last_rank = interval_at(call->sightings[call->last_sighted].rank);
        if (!is_surely_eligible(hearing, &variant) ||
            (call->sighting_count == call->selection.max &&
             !surely_precedes(&variant, last_rank, call->last_sighted)))
            picture_keep(hearing->after, variant);
        return;
    }
    struct interval wanted = wanted_ranks(hearing);
    if (variant.state != PRIORITY_WAITING || seen->rank < wanted.low || seen->rank > wanted.high)
        return;
    if (call->action == PRIORITY_PULL)
        variant = pulled(hearing, variant);
    if (match(hearing, &variant))
        picture_keep(hearing->after, variant);
}

/* Whether it was taken depends on how many others came before it. */
static void hear_unseen_pull(const struct hearing *hearing, struct variant variant)
{
    uint32_t maybe_ahead = 0;
    uint32_t maybe_not_ahead = 1U << variant.number;
    FOR_EACH_VARIANT (other, hearing->before) {
        if (other->number != variant.number && may_be_eligible(hearing, other) &&
            !surely_precedes(&variant, rank_of(other), other->number))
            maybe_ahead |= 1U << other->number;
        if (!is_surely_eligible(hearing, other) ||
            !surely_precedes(other, rank_of(&variant), variant.number))
            maybe_not_ahead |= 1U << other->number;
    }
    uint32_t max = hearing->call->selection.max;
    if (!is_surely_eligible(hearing, &variant) || count_of(maybe_ahead) >= max)
        picture_keep(hearing->after, variant);
    if (may_be_eligible(hearing, &variant) && CALL_IDS - count_of(maybe_not_ahead) < max)
        picture_keep(hearing->after, pulled(hearing, variant));
}

static void hear_pull(const struct hearing *hearing, struct variant variant,
                      const struct item *item)
{
    if (is_surely_due(&variant, hearing->now.low))
        return;
    if (hearing->is_blind)
        hear_unseen_pull(hearing, variant);
    else
        hear_choice(hearing, variant, item);
}

/* Looking */

static void hear_get(const struct hearing *hearing, struct variant variant,
                     G_GNUC_UNUSED const struct item *item)
{
    if (hearing->call->sightings[variant.number].is_shown ? match(hearing, &variant)
                                                          : may_be_dead(&variant, hearing->now))
        picture_keep(hearing->after, variant);
}

static void hear_count(const struct hearing *hearing, struct variant variant,
                       G_GNUC_UNUSED const struct item *item)
{
    double swept_ms = hearing->call->swept_ms;
    if (!variant.exists)
        picture_keep(hearing->after, variant);
    else if (may_live(&variant, interval_at(swept_ms)) && !is_surely_due(&variant, swept_ms))
        keep_marked(hearing, variant, MARK_OF_STATE + variant.state);
}

/* Any call */

static const struct {
    void (*hear)(const struct hearing *hearing, struct variant variant, const struct item *item);
    bool is_about_all;
} rules[PRIORITY_ACTION_END] = {
    [PRIORITY_ADD] = {hear_add, false},        [PRIORITY_REMOVE] = {hear_remove, false},
    [PRIORITY_SET_LIMIT] = {hear_count, true}, [PRIORITY_DELETE] = {hear_delete, true},
    [PRIORITY_PULL] = {hear_pull, true},       [PRIORITY_SETTLE] = {hear_settle, false},
    [PRIORITY_PEEK] = {hear_choice, true},     [PRIORITY_GET] = {hear_get, false},
    [PRIORITY_DESCRIBE] = {hear_count, true},  [PRIORITY_LIST] = {hear_count, true},
};

static bool counts_fit(struct picture *picture, const struct ranked_call *call)
{
    const struct priority_counts *counts = &call->counts;
    if (rules[call->action].hear != hear_count)
        return picture_require(picture, MARK_CREATED, call->created) &&
               picture_require(picture, MARK_UPDATED, call->updated) &&
               picture_require(picture, MARK_REMOVED, call->removed);
    bool is_over_limit = counts->max_elements > 0 &&
                         counts->waiting + counts->pulled + counts->locked > counts->max_elements;
    return counts->max_elements == picture->max_elements &&
           (call->swept_ms == 0 || !is_over_limit) &&
           picture_require(picture, MARK_OF_STATE + PRIORITY_WAITING, counts->waiting) &&
           picture_require(picture, MARK_OF_STATE + PRIORITY_PULLED, counts->pulled) &&
           picture_require(picture, MARK_OF_STATE + PRIORITY_LOCKED, counts->locked);
}

static struct picture *hear(struct hearing *hearing, GString *objection)
{
    const struct ranked_call *call = hearing->call;
    struct picture *after = hearing->after = picture_begin(hearing->before);
    after->births += call->action == PRIORITY_ADD ? CALL_IDS : 0;
    after->max_elements = call->action == PRIORITY_DELETE ? 0 : after->max_elements;
    FOR_EACH_VARIANT (variant, hearing->before) {
        const struct item *item = &call->items[variant->number];
        if (item->is_named || rules[call->action].is_about_all)
            rules[call->action].hear(hearing, *variant, item);
        else
            picture_keep(after, *variant);
    }
    uint32_t unexplained = ALL_NUMBERS & ~picture_numbers(after);
    if (unexplained != 0)
        g_string_printf(objection, "m%d", __builtin_ctz(unexplained));
    else if (!hearing->is_blind && !counts_fit(after, call))
        g_string_assign(objection, "the counts");
    else
        return after;
    picture_free(after);
    return NULL;
}

struct picture *rules_apply(const struct picture *before, const struct ranked_call *call,
                            struct interval now_ms, GString *objection)
{
    struct hearing hearing = {call, call->code != ERROR_NONE, now_ms, before, NULL};
    if (call->action == PRIORITY_PULL && call->sighting_count > 0) {
        /* The end of its leases tells when it was decided. */
        hearing.now =
            interval_at(call->sightings[call->last_sighted].until_ms - (double)call->lease_ms);
        if (!intervals_meet(hearing.now, now_ms)) {
            g_string_assign(objection, "the end of the lease");
            return NULL;
        }
    }
    if (call->action != PRIORITY_SET_LIMIT)
        return hear(&hearing, objection);

    /* Its counts may show what the new limit has evicted. */
    struct picture limited = *before;
    limited.max_elements = call->max_elements;
    struct picture *evicted = rules_pass_time(&limited, now_ms.high);
    hearing.before = evicted;
    struct picture *after = hear(&hearing, objection);
    picture_free(evicted);
    return after;
}
