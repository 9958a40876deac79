#include "plans.h"

enum {
    TOP_SCORE = 12,
    MAX_BATCH = 8,
    TOTAL_WEIGHT = 200, /* of the actions */
};

struct planner {
    struct memory *memory;
    struct sim *sim;
    uint32_t *versions;
    struct ranked_call call;
};

void memory_init(struct memory *memory, struct sim *sim)
{
    *memory = (struct memory){.id_count = sim_chance(sim, 70) ? CALL_IDS : sim_between(sim, 2, 8)};
    memory->ttl_percent = sim_chance(sim, 30) ? 0 : sim_between(sim, 5, 80);
    memory->sets_limits = sim_chance(sim, 50);
}

void memory_note(struct memory *memory, const struct ranked_call *answered)
{
    for (uint32_t number = 0; number < CALL_IDS; number++) {
        if (answered->action == PRIORITY_PULL && answered->sightings[number].is_shown)
            memory->pulled |= 1U << number;
        if (call_is_unanswered(answered) && answered->items[number].is_named)
            memory->doubtful |= 1U << number;
    }
}

/* Details */

static double draw_score(struct sim *sim)
{
    static const double odd_ones[] = {-3, 0.5, 2.25, 1e-300, 9e15, 1e300};
    if (sim_chance(sim, 20))
        return 0;
    return sim_chance(sim, 10) ? odd_ones[sim_below(sim, G_N_ELEMENTS(odd_ones))]
                               : sim_between(sim, 1, TOP_SCORE);
}

static uint64_t draw_span_ms(struct sim *sim)
{
    return sim_magnitude(sim, sim_chance(sim, 30) ? 1 : 200, 40 * SECOND_MS);
}

static uint32_t draw_text(struct planner *planner, uint32_t percent)
{
    return sim_chance(planner->sim, percent) ? ++*planner->versions : 0;
}

/* It may be one that is named already. */
static uint32_t name_any(struct planner *planner)
{
    uint32_t number = sim_below(planner->sim, planner->memory->id_count);
    planner->call.items[number].is_named = true;
    return number;
}

/* Actions */

/* Low numbers keep their contents for long, so that segments are left partly alive. */
static void plan_add(struct planner *planner)
{
    struct sim *sim = planner->sim;
    for (uint32_t count = sim_between(sim, 1, MAX_BATCH); count > 0; count--) {
        uint32_t number = name_any(planner);
        struct item *item = &planner->memory->last_added[number];
        if (!item->is_named || sim_chance(sim, number < 3 ? 10 : 85)) {
            *item = (struct item){.is_named = true, .score = draw_score(sim)};
            item->rescores = sim_chance(sim, 30);
            item->has_ttl = sim_chance(sim, planner->memory->ttl_percent);
            item->ttl_ms = item->has_ttl && sim_chance(sim, 97) ? draw_span_ms(sim) : 0;
            for (size_t part = 0; part < CALL_PARTS; part++)
                item->parts[part] = draw_text(planner, part == 0 ? 75 : 25);
        }
        planner->call.items[number] = *item;
    }
}

static void plan_remove(struct planner *planner)
{
    for (uint32_t count = sim_magnitude(planner->sim, 1, 4); count > 0; count--)
        name_any(planner);
}

static void plan_limit(struct planner *planner)
{
    if (planner->memory->sets_limits && sim_chance(planner->sim, 70))
        planner->call.max_elements = sim_between(planner->sim, 1, planner->memory->id_count);
}

static void plan_peek(struct planner *planner)
{
    struct sim *sim = planner->sim;
    struct priority_selection *selection = &planner->call.selection;
    selection->max = sim_magnitude(sim, 1, CALL_IDS + 1);
    selection->range.min = sim_chance(sim, 25) ? draw_score(sim) : 0;
    selection->range.max = sim_chance(sim, 25) ? draw_score(sim) : 0;
}

static void plan_pull(struct planner *planner)
{
    struct sim *sim = planner->sim;
    struct ranked_call *call = &planner->call;
    plan_peek(planner);
    call->lease_ms = sim_chance(sim, 3) ? 0 : draw_span_ms(sim);
    call->wait_ms = sim_chance(sim, 20) ? sim_magnitude(sim, 100, 10 * MINUTE_MS) : 0;
    if (call->wait_ms > 0 && sim_chance(sim, 50))
        call->selection.range = (struct score_range){0, sim_between(sim, 1, 3)};
}

static void plan_settle(struct planner *planner)
{
    struct sim *sim = planner->sim;
    struct memory *memory = planner->memory;
    if (memory->pulled == 0 || sim_chance(sim, 30))
        name_any(planner);
    for (uint32_t number = 0, count = 0; number < CALL_IDS; number++) {
        struct item *item = &planner->call.items[number];
        bool is_held = (memory->pulled & 1U << number) != 0;
        if (!item->is_named && (!is_held || (count > 0 && sim_chance(sim, 20))))
            continue;
        count++;
        memory->pulled &= ~(1U << number);
        *item = (struct item){.is_named = true, .score = draw_score(sim)};
        item->is_ack = sim_chance(sim, 65);
        item->removes = sim_chance(sim, 5);
        item->score_subtract = sim_chance(sim, 20) ? sim_magnitude(sim, 1, MINUTE_MS) : 0;
        item->lock_ms = sim_chance(sim, 25) ? draw_span_ms(sim) : 0;
        item->breakpoint = draw_text(planner, 60);
    }
}

static void plan_get(struct planner *planner)
{
    uint32_t *doubtful = &planner->memory->doubtful;
    if (*doubtful == 0) {
        name_any(planner);
        return;
    }
    planner->call.items[__builtin_ctz(*doubtful)].is_named = true;
    *doubtful &= *doubtful - 1;
}

static void plan_list(struct planner *planner)
{
    planner->call.selection.max = 2;
}

struct ranked_call plan_any(struct memory *memory, struct sim *sim, uint32_t *versions)
{
    static const uint32_t weights[PRIORITY_ACTION_END] = {
        [PRIORITY_ADD] = 50,   [PRIORITY_REMOVE] = 6, [PRIORITY_SET_LIMIT] = 4,
        [PRIORITY_DELETE] = 1, [PRIORITY_PULL] = 44,  [PRIORITY_SETTLE] = 44,
        [PRIORITY_PEEK] = 14,  [PRIORITY_GET] = 20,   [PRIORITY_DESCRIBE] = 14,
        [PRIORITY_LIST] = 3,
    };
    static void (*const plans[PRIORITY_ACTION_END])(struct planner * planner) = {
        [PRIORITY_ADD] = plan_add,         [PRIORITY_REMOVE] = plan_remove,
        [PRIORITY_SET_LIMIT] = plan_limit, [PRIORITY_PULL] = plan_pull,
        [PRIORITY_SETTLE] = plan_settle,   [PRIORITY_PEEK] = plan_peek,
        [PRIORITY_GET] = plan_get,         [PRIORITY_LIST] = plan_list,
    };
    struct planner planner = {.memory = memory, .sim = sim};
    planner.versions = versions;
    planner.call.action = memory->doubtful != 0 && sim_chance(sim, 70)
                              ? PRIORITY_GET
                              : (enum priority_action)sim_weighted(sim, weights, TOTAL_WEIGHT);
    if (plans[planner.call.action] != NULL)
        plans[planner.call.action](&planner);
    return planner.call;
}

struct ranked_call plan_waking(const struct memory *memory, struct sim *sim,
                               const struct ranked_call *pull)
{
    struct ranked_call call = {.action = PRIORITY_ADD};
    struct score_range range = pull->selection.range;
    call.items[sim_below(sim, memory->id_count)] = (struct item){
        .is_named = true, .rescores = true, .score = range.max != 0 ? range.max : range.min};
    return call;
}
