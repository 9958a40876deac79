/* Each step below makes something smaller for good, which is why planning ends: the partitions on
 * draining members, the moves that even loads need, and the twins that share a node. */
#include "cluster/balance_survey.h"

/* Even loads: each member has `base`, and `extras` of them have one more. */
struct shares {
    uint32_t base;
    uint32_t extras;
    uint32_t above_base; /* how many have more now */
};

struct choice {
    struct offer offer;
    uint32_t source;
    uint32_t target;
};

static guint hash_partition(const void *key)
{
    const struct partition_id *id = key;
    return g_int64_hash(&id->topic_id) * TOPIC_MAX_PARTITIONS + id->index;
}

static gboolean partitions_are_equal(const void *left_key, const void *right_key)
{
    const struct partition_id *left = left_key;
    const struct partition_id *right = right_key;
    return left->topic_id == right->topic_id && left->index == right->index;
}

GHashTable *balance_new_partition_table(void)
{
    return g_hash_table_new_full(hash_partition, partitions_are_equal, NULL, g_free);
}

/* Shares */

static bool is_draining(const struct survey *survey, uint32_t member)
{
    return survey->members[member]->is_draining;
}

/* A drain shares out all that is on live members, and waits for nobody. Evening out keeps an absent
 * member's share for it, since one that has just joined is absent until it has caught up. */
static struct shares share_out(const struct survey *survey, bool is_for_drain)
{
    uint32_t total = 0;
    uint32_t sharers = 0;
    bool is_sharer[CATALOG_MAX_MEMBERS];
    for (uint32_t i = 0; i < survey->count; i++) {
        bool counts = is_for_drain ? survey->is_live[i] : !is_draining(survey, i);
        is_sharer[i] = counts && !is_draining(survey, i);
        total += counts ? survey->loads[i] : 0;
        sharers += is_sharer[i];
    }
    if (sharers == 0)
        return (struct shares){0};
    struct shares shares = {.base = total / sharers, .extras = total % sharers};
    for (uint32_t i = 0; i < survey->count; i++)
        shares.above_base += is_sharer[i] && survey->loads[i] > shares.base;
    return shares;
}

static bool is_over(struct shares shares, uint32_t load)
{
    return load > shares.base + (shares.above_base <= shares.extras);
}

static bool is_under(struct shares shares, uint32_t load)
{
    return load < shares.base + (shares.above_base < shares.extras);
}

static bool is_even(const struct survey *survey)
{
    struct shares shares = share_out(survey, false);
    for (uint32_t i = 0; i < survey->count; i++) {
        if (!is_draining(survey, i) && is_over(shares, survey->loads[i]))
            return false;
    }
    return true;
}

/* Choosing */

static struct choice choice_of(const struct survey *survey, uint32_t source, uint32_t target)
{
    return (struct choice){survey->offers[source * survey->count + target], source, target};
}

static bool can_start(const struct survey *survey, const struct choice *choice)
{
    return offer_exists(&choice->offer) && survey->has_budget[choice->source] &&
           survey->has_budget[choice->target];
}

static int64_t gap_of(const struct survey *survey, const struct choice *choice)
{
    return (int64_t)survey->loads[choice->source] - survey->loads[choice->target];
}

/* The budget only breaks ties, as a better move is worth waiting for. */
static void consider(const struct survey *survey, struct choice choice, struct choice *best)
{
    int order = offer_compare(&choice.offer, &best->offer);
    if (order == 0)
        order = can_start(survey, best) - can_start(survey, &choice);
    if (order < 0 || (order == 0 && gap_of(survey, &choice) > gap_of(survey, best)))
        *best = choice;
}

static bool is_harmless(struct choice choice)
{
    return offer_exists(&choice.offer) && choice.offer.clashes <= 0;
}

/* For when the leaver's partitions would meet their twins on every member that has room: a move to
 * one of those, from a member where they would not. */
static struct choice make_room(const struct survey *survey, struct shares shares, uint32_t leaver)
{
    struct choice best = {0};
    for (uint32_t haven = 0; haven < survey->count; haven++) {
        if (!is_harmless(choice_of(survey, leaver, haven)) ||
            survey->loads[haven] > shares.base + 1)
            continue;
        for (uint32_t target = 0; target < survey->count; target++) {
            struct choice choice = choice_of(survey, haven, target);
            if (is_under(shares, survey->loads[target]) && is_harmless(choice))
                consider(survey, choice, &best);
        }
    }
    return best;
}

static struct choice drain(const struct survey *survey)
{
    struct shares shares = share_out(survey, true);
    struct choice best = {0};
    for (uint32_t source = 0; source < survey->count; source++) {
        for (uint32_t target = 0; target < survey->count && is_draining(survey, source); target++) {
            struct offer system = survey->system_offers[source * survey->count + target];
            consider(survey, (struct choice){system, source, target}, &best);
            if (is_under(shares, survey->loads[target]))
                consider(survey, choice_of(survey, source, target), &best);
        }
    }
    if (best.offer.clashes <= 0)
        return best;
    struct choice detour = make_room(survey, shares, best.source);
    return offer_exists(&detour.offer) ? detour : best;
}

static struct choice even_out(const struct survey *survey)
{
    struct shares shares = share_out(survey, false);
    struct choice best = {0};
    for (uint32_t source = 0; source < survey->count; source++) {
        for (uint32_t target = 0; target < survey->count; target++) {
            if (is_over(shares, survey->loads[source]) && is_under(shares, survey->loads[target]))
                consider(survey, choice_of(survey, source, target), &best);
        }
    }
    return best;
}

/* Where that leaves the loads uneven, there is a harmless move back for even_out to find. */
static struct choice part_twins(const struct survey *survey)
{
    struct choice best = {0};
    for (uint32_t here = 0; here < survey->count; here++) {
        for (uint32_t there = 0; there < survey->count; there++) {
            struct choice choice = choice_of(survey, here, there);
            if (choice.offer.clashes < 0 &&
                (gap_of(survey, &choice) > 0 || is_harmless(choice_of(survey, there, here))))
                consider(survey, choice, &best);
        }
    }
    return best;
}

static bool has_partitions_to_drain(const struct survey *survey)
{
    for (uint32_t i = 0; i < survey->count; i++) {
        if (is_draining(survey, i) && survey->members[i]->owned_partitions > 0)
            return true;
    }
    return false;
}

/* It spares a pass over the catalog while a busy cluster waits for its moves. */
static bool could_start_any(const struct survey *survey)
{
    uint32_t free_members = 0;
    for (uint32_t i = 0; i < survey->count; i++)
        free_members += survey->is_live[i] && survey->has_budget[i];
    return free_members >= 2;
}

static struct choice choose(const struct survey *survey, bool is_at_rest)
{
    struct choice choice = drain(survey);
    if (offer_exists(&choice.offer) || !catalog_is_rebalancing(survey->catalog))
        return choice;
    return is_at_rest ? part_twins(survey) : even_out(survey);
}

struct balance_plan balance_plan(const struct catalog *catalog, const struct absences *absences,
                                 GHashTable *resting)
{
    struct survey survey = survey_members(catalog, absences, resting);
    bool is_rebalancing = catalog_is_rebalancing(catalog);
    bool must_drain = has_partitions_to_drain(&survey);
    bool is_at_rest = !must_drain && !catalog_next_move(catalog, &(struct partition_id){0}) &&
                      (!is_rebalancing || is_even(&survey));

    struct choice choice = {0};
    if ((must_drain || is_rebalancing) && could_start_any(&survey)) {
        survey_offers(&survey);
        choice = choose(&survey, is_at_rest);
        survey_clear(&survey);
    }
    if (can_start(&survey, &choice))
        return (struct balance_plan){BALANCE_MOVE, choice.offer.partition,
                                     survey.members[choice.target]->id};
    return (struct balance_plan){.verdict = is_at_rest ? BALANCE_SETTLED : BALANCE_WAIT};
}
