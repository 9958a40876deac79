#include "referee.h"

#include "rules.h"

#include <inttypes.h>

enum {
    /* Of the pictures with the same calls and limit. Blending more loses only strictness. */
    MAX_SIBLINGS = 8,
    MAX_DESCRIBED = 3,
};

/* The search for the pictures in which one call is over. */
struct trial {
    const struct referee *referee;
    const struct docket *closing;
    GPtrArray *results;
    GString *objection;
};

/* Time */

static struct clock_reading read_clock(const struct referee *referee)
{
    return (struct clock_reading){runtime_wall_ms(&referee->clock->runtime),
                                  referee->clock->wall_history->len};
}

static struct interval shown_since(const struct referee *referee, struct clock_reading then)
{
    struct clock_reading now = read_clock(referee);
    uint64_t low = MIN(then.wall_ms, now.wall_ms);
    uint64_t high = MAX(then.wall_ms, now.wall_ms);
    for (guint i = then.steps; i < now.steps; i++) {
        struct wall_step step = g_array_index(referee->clock->wall_history, struct wall_step, i);
        low = MIN(low, step.to_ms);
        high = MAX(high, step.from_ms);
    }
    return (struct interval){(double)low, (double)(high + referee->skew_ms)};
}

/* Trying every order */

static void admit(GPtrArray *pictures, struct picture *picture)
{
    uint32_t siblings = 0;
    for (guint i = 0; i < pictures->len; i++) {
        struct picture *other = pictures->pdata[i];
        if (other->taken != picture->taken || other->max_elements != picture->max_elements ||
            (++siblings < MAX_SIBLINGS && !pictures_are_equal(other, picture)))
            continue;
        pictures->pdata[i] = pictures_blend(other, picture);
        picture_free(other);
        picture_free(picture);
        return;
    }
    g_ptr_array_add(pictures, picture);
}

static void conclude(struct trial *trial, const struct picture *picture)
{
    const struct docket *closing = trial->closing;
    struct picture *result = rules_pass_time(picture, closing->peak_ms);
    if (call_is_unanswered(&closing->call))
        result->news = (picture->taken & closing->bit) != 0 ? TALLY_RANKED_DOUBT_DONE
                                                            : TALLY_RANKED_DOUBT_UNDONE;
    result->taken &= ~closing->bit;
    admit(trial->results, result);
}

/* Any of the calls that were open may have come before the one that closes. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than REFEREE_MAX_OPEN. */
static void explore(struct trial *trial, const struct picture *picture)
{
    const struct docket *closing = trial->closing;
    bool is_taken = (picture->taken & closing->bit) != 0;
    if (is_taken || closing->call.code != ERROR_NONE)
        conclude(trial, picture);
    if (is_taken)
        return;
    struct picture *later = rules_pass_time(picture, closing->peak_ms);
    FOR_EACH (const struct docket, docket, trial->referee->dockets) {
        if (docket->opened_tick > closing->closed_tick || (picture->taken & docket->bit) != 0)
            continue;
        struct picture *after = rules_apply(later, &docket->call, docket->now_ms, trial->objection);
        if (after == NULL)
            continue;
        after->taken |= docket->bit;
        explore(trial, after);
        picture_free(after);
    }
    picture_free(later);
}

_Noreturn static void fail(const struct trial *trial)
{
    const struct docket *closing = trial->closing;
    const GPtrArray *pictures = trial->referee->pictures;
    GString *known = g_string_new(NULL);
    for (guint i = 0; i < MIN(pictures->len, (guint)MAX_DESCRIBED); i++)
        picture_describe(pictures->pdata[i], known);
    sim_fail(__FILE__, __LINE__, "nothing explains %s in call %" PRIu64 ", at %.0f+%.0f: %s%s",
             trial->objection->str, closing->opened_tick, closing->now_ms.low,
             closing->now_ms.high - closing->now_ms.low, call_describe(&closing->call, true),
             known->str);
}

static void judge_docket(struct referee *referee, struct docket *closing)
{
    struct trial trial = {referee, closing, g_ptr_array_new_with_free_func(picture_free),
                          g_string_new(NULL)};
    FOR_EACH (const struct picture, picture, referee->pictures)
        explore(&trial, picture);
    if (trial.results->len == 0)
        fail(&trial);
    g_string_free(trial.objection, true);
    g_ptr_array_unref(referee->pictures);
    referee->pictures = trial.results;
    g_ptr_array_remove(referee->dockets, closing);
}

/* Judging */

static void tell(struct sim *sim, enum tally_event *news)
{
    if (*news != NO_NEWS)
        sim_count(sim, *news);
    *news = NO_NEWS;
}

static void count_news(struct referee *referee)
{
    struct sim *sim = referee->clock->sim;
    struct picture *picture = referee->pictures->pdata[0];
    if (referee->pictures->len > 1)
        return;
    tell(sim, &picture->news);
    uint32_t counts[CALL_IDS] = {0};
    FOR_EACH_VARIANT (variant, picture)
        counts[variant->number]++;
    FOR_EACH_VARIANT (variant, picture) {
        if (counts[variant->number] == 1)
            tell(sim, &variant->news);
    }
    if (picture->variants->len == CALL_IDS)
        sim_count(sim, TALLY_RANKED_EXACT);
}

/* NULL if all are open. */
static struct docket *first_closed(const struct referee *referee)
{
    struct docket *first = NULL;
    FOR_EACH (struct docket, docket, referee->dockets) {
        if (docket->closed_tick < (first != NULL ? first->closed_tick : NEVER))
            first = docket;
    }
    return first;
}

static void judge(struct referee *referee)
{
    if (referee->unanswered_count > 0 || first_closed(referee) == NULL)
        return;
    FOR_EACH (struct docket, docket, referee->dockets) {
        if (docket->closed_tick == NEVER)
            docket->now_ms = shown_since(referee, docket->opened);
    }
    struct clock_reading last_closed = read_clock(referee);
    double peak_ms = shown_since(referee, referee->judged).high;
    for (struct docket *docket; (docket = first_closed(referee)) != NULL;)
        judge_docket(referee, docket);
    for (guint i = 0; i < referee->pictures->len; i++) {
        struct picture *old = referee->pictures->pdata[i];
        referee->pictures->pdata[i] = rules_pass_time(old, peak_ms);
        picture_free(old);
    }
    referee->judged = last_closed;
    count_news(referee);
}

/* Calls */

/* No two that are open at once have the same. */
static uint32_t free_bit(const struct referee *referee)
{
    uint32_t used = 0;
    FOR_EACH (const struct docket, docket, referee->dockets)
        used |= docket->closed_tick == NEVER ? docket->bit : 0;
    return ~used & (used + 1);
}

static void trace(const struct referee *referee, const struct docket *docket, bool has_answer)
{
    const struct sim *sim = referee->clock->sim;
    g_autofree char *text = sim->verbose ? call_describe(&docket->call, has_answer) : NULL;
    sim_trace(sim, "call %" PRIu64 " %s: %s", docket->opened_tick, has_answer ? "ends" : "begins",
              text);
}

struct docket *referee_open(struct referee *referee, const struct ranked_call *call)
{
    ASSERT(referee->open_count < REFEREE_MAX_OPEN);
    struct docket *docket = g_new(struct docket, 1);
    *docket = (struct docket){.call = *call,
                              .bit = free_bit(referee),
                              .opened_tick = ++referee->tick,
                              .closed_tick = NEVER,
                              .opened = read_clock(referee)};
    g_ptr_array_add(referee->dockets, docket);
    if (referee->unanswered_count > 0)
        sim_count(referee->clock->sim, TALLY_RANKED_OVERLAP);
    referee->open_count++;
    referee->unanswered_count++;
    trace(referee, docket, false);
    return docket;
}

void referee_close(struct referee *referee, struct docket *docket)
{
    referee->open_count--;
    docket->closed_tick = ++referee->tick;
    docket->now_ms = shown_since(referee, docket->opened);
    docket->peak_ms = shown_since(referee, referee->judged).high;
    judge(referee);
}

/* A refusal has had no effect, except that a pull may fail to read what it has taken. A wait that
 * ends with nothing does not say when there was nothing. */
static bool has_bearing(const struct ranked_call *call)
{
    if (call->code == ERROR_NONE)
        return call->wait_ms == 0 || call->sighting_count > 0;
    return (call_is_unanswered(call) && !call_only_looks(call)) ||
           (call->action == PRIORITY_PULL && call->code == ERROR_UNAVAILABLE);
}

bool referee_answer(struct referee *referee, struct docket *docket, bool lingers)
{
    trace(referee, docket, true);
    referee->unanswered_count--;
    bool stays_open = lingers && has_bearing(&docket->call) && call_is_unanswered(&docket->call);
    if (!has_bearing(&docket->call)) {
        referee->open_count--;
        g_ptr_array_remove(referee->dockets, docket);
    } else if (!stays_open) {
        referee_close(referee, docket);
    }
    judge(referee);
    return !stays_open;
}

/* Its life */

void referee_forget(struct referee *referee)
{
    ASSERT(referee->dockets->len == 0);
    g_ptr_array_set_size(referee->pictures, 0);
    g_ptr_array_add(referee->pictures, picture_create());
}

void referee_init(struct referee *referee, struct sim_runtime *clock, uint64_t skew_ms)
{
    *referee = (struct referee){.clock = clock,
                                .skew_ms = skew_ms,
                                .pictures = g_ptr_array_new_with_free_func(picture_free),
                                .dockets = g_ptr_array_new_with_free_func(g_free)};
    referee->judged = read_clock(referee);
    referee_forget(referee);
}

void referee_free(struct referee *referee)
{
    g_ptr_array_unref(referee->pictures);
    g_ptr_array_unref(referee->dockets);
}
