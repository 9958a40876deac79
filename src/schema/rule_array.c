/* The keywords for arrays. */
#include "schema/compiler.h"
#include "schema/run.h"

#include <inttypes.h>

struct contains {
    uint64_t min;
    uint64_t max;
    bool marks_matches;
};

struct seen_item {
    const struct tree_node *item; /* NULL in a free slot */
    uint32_t hash;
    uint32_t position;
};

/* `details` is a rule for each of the first `count` items. */
static bool check_tuple(struct run *run, const struct check *check, const struct tree_node *value,
                        size_t marks)
{
    const struct rule *const *rules = check->details;
    bool is_valid = true;
    const struct tree_node *item = tree_first(value);
    for (size_t i = 0; i < check->count && item != NULL; i++, item = tree_next(item)) {
        run_mark(run, marks, i);
        if (!run_goes_on(run, run_apply(run, rules[i], item, NO_MARKS), &is_valid))
            break;
    }
    return is_valid;
}

/* `rule` is for the items after the first `count`. */
static bool check_rest(struct run *run, const struct check *check, const struct tree_node *value,
                       size_t marks)
{
    bool is_valid = true;
    size_t position = 0;
    for (const struct tree_node *item = tree_first(value); item != NULL;
         item = tree_next(item), position++) {
        if (position < check->count)
            continue;
        run_mark(run, marks, position);
        if (!run_goes_on(run, run_apply(run, check->rule, item, NO_MARKS), &is_valid))
            break;
    }
    return is_valid;
}

static bool compile_tuple(const struct site *site)
{
    struct check *check = site_add_check(site);
    check->passes = check_tuple;
    check->details = site_subschemas(site, false);
    check->count = site->value->count;
    return check->details != NULL;
}

/* `tuple` may be NULL. */
static bool compile_rest(const struct site *site, const struct tree_node *tuple)
{
    if (!compile_subschema(site))
        return false;
    site->rule->last_check->count = tuple == NULL ? 0 : tuple->count;
    return true;
}

static bool compile_items(const struct site *site)
{
    return compile_rest(site, site_sibling(site, "prefixItems"));
}

static bool compile_old_items(const struct site *site)
{
    return site->value->kind == JSON_KIND_ARRAY ? compile_tuple(site) : compile_rest(site, NULL);
}

static bool compile_additional_items(const struct site *site)
{
    const struct tree_node *items = site_sibling(site, "items");
    return items != NULL && items->kind == JSON_KIND_ARRAY ? compile_rest(site, items)
                                                           : compile_unapplied(site);
}

static bool compile_contains_bound(const struct site *site)
{
    uint64_t count;
    return site_read_count(site, site->value, &count);
}

static bool compile_contains(const struct site *site)
{
    enum schema_draft draft = site->rule->resource->draft;
    struct contains *contains = compiler_allocate(site->compiler, 1, sizeof *contains);
    *contains = (struct contains){1, UINT64_MAX, draft >= SCHEMA_DRAFT_2020};
    if (!compile_subschema(site))
        return false;
    site->rule->last_check->details = contains;
    if (draft < SCHEMA_DRAFT_2019)
        return true;
    const struct tree_node *min = site_sibling(site, "minContains");
    const struct tree_node *max = site_sibling(site, "maxContains");
    return (min == NULL || site_read_count(site, min, &contains->min)) &&
           (max == NULL || site_read_count(site, max, &contains->max));
}

static bool check_contains(struct run *run, const struct check *check,
                           const struct tree_node *value, size_t marks)
{
    const struct contains *contains = check->details;
    if (!contains->marks_matches)
        marks = NO_MARKS;
    bool needs_every_match = marks != NO_MARKS || contains->max != UINT64_MAX;
    uint64_t matches = 0;
    size_t position = 0;
    for (const struct tree_node *item = tree_first(value); item != NULL;
         item = tree_next(item), position++) {
        if (run->halt != RUN_GOING || (matches >= contains->min && !needs_every_match))
            break;
        if (run_try(run, check->rule, item, NO_MARKS)) {
            matches++;
            run_mark(run, marks, position);
        }
    }
    bool has_too_few = matches < contains->min;
    return (!has_too_few && matches <= contains->max) ||
           run_fail(run, value, "contains: %" PRIu64 " items match, want at %s %" PRIu64, matches,
                    has_too_few ? "least" : "most", has_too_few ? contains->min : contains->max);
}

static bool compile_unique(const struct site *site)
{
    if (site->value->kind == JSON_KIND_TRUE)
        site_add_check(site);
    return true;
}

/* Every probe is paid for, so items that were chosen to collide only use up their own budget. */
static bool check_unique(struct run *run, const struct check *check G_GNUC_UNUSED,
                         const struct tree_node *value, size_t marks G_GNUC_UNUSED)
{
    if (value->count < 2)
        return true;
    if (!run_spend(run, tree_steps(value)))
        return false;
    size_t slot_count = 2 * (size_t)value->count;
    size_t table_bytes = slot_count * sizeof(struct seen_item);
    struct seen_item *slots =
        memset(buffer_reserve(&run->workspace->table, table_bytes), 0, table_bytes);

    uint32_t position = 0;
    TREE_EACH (item, value) {
        uint64_t hash = tree_hash(item);
        size_t at = (size_t)((hash >> 32) * slot_count >> 32);
        for (; slots[at].item != NULL; at = at + 1 == slot_count ? 0 : at + 1) {
            bool may_equal = slots[at].hash == (uint32_t)hash;
            if (!run_spend(run, may_equal ? tree_steps(item) + tree_steps(slots[at].item) : 1))
                return false;
            if (may_equal && tree_equal(item, slots[at].item))
                return run_fail(run, value, "items at %" PRIu32 " and %" PRIu32 " are equal",
                                slots[at].position, position);
        }
        slots[at] = (struct seen_item){item, (uint32_t)hash, position++};
    }
    return true;
}

const struct keyword array_keywords[] = {
    {"minItems", SINCE(4), KIND(NUMBER), KIND(ARRAY), compile_count, check_min_children},
    {"maxItems", SINCE(4), KIND(NUMBER), KIND(ARRAY), compile_count, check_max_children},
    {"prefixItems", SINCE(2020), KIND(ARRAY), KIND(ARRAY), compile_tuple, check_tuple},
    {"items", SINCE(2020), KIND_SCHEMA, KIND(ARRAY), compile_items, check_rest},
    {"items", DRAFTS(4, 2019), KIND_SCHEMA | KIND(ARRAY), KIND(ARRAY), compile_old_items,
     check_rest},
    {"additionalItems", DRAFTS(4, 2019), KIND_SCHEMA, KIND(ARRAY), compile_additional_items,
     check_rest},
    {"contains", SINCE(6), KIND_SCHEMA, KIND(ARRAY), compile_contains, check_contains},
    {"minContains", SINCE(2019), KIND(NUMBER), .compile = compile_contains_bound},
    {"maxContains", SINCE(2019), KIND(NUMBER), .compile = compile_contains_bound},
    {"uniqueItems", SINCE(4), KIND_BOOLEAN, KIND(ARRAY), compile_unique, check_unique},
    {0},
};
