/* The keywords that combine subschemas, and those that take what all the others have left. */
#include "schema/compiler.h"
#include "schema/run.h"

struct branches {
    const struct rule *then;
    const struct rule *otherwise;
};

static bool compile_all_of(const struct site *site)
{
    const struct rule **rules = site_subschemas(site, true);
    for (size_t i = 0; rules != NULL && i < site->value->count; i++)
        site_add_check(site)->rule = rules[i];
    return rules != NULL;
}

static bool compile_choice(const struct site *site)
{
    struct check *check = site_add_check(site);
    check->details = site_subschemas(site, true);
    check->count = site->value->count;
    return check->details != NULL;
}

/* Says that no branch passed, and under that what each one wanted. */
static bool fail_choice(struct run *run, const struct check *check, const struct tree_node *value)
{
    if (!run->is_reporting)
        return false;
    run_fail(run, value, "matches no branch of %.*s", SLICE_FORMAT(check->keyword->name));
    const struct rule *const *rules = check->details;
    run->workspace->report.indent++;
    for (size_t i = 0; i < check->count && run->halt == RUN_GOING; i++)
        run_apply(run, rules[i], value, NO_MARKS);
    run->workspace->report.indent--;
    return false;
}

static bool check_any_of(struct run *run, const struct check *check, const struct tree_node *value,
                         size_t marks)
{
    const struct rule *const *rules = check->details;
    bool matched = false;
    for (size_t i = 0; i < check->count && run->halt == RUN_GOING; i++) {
        matched |= run_try(run, rules[i], value, marks);
        if (matched && marks == NO_MARKS)
            break;
    }
    return matched || fail_choice(run, check, value);
}

static bool check_one_of(struct run *run, const struct check *check, const struct tree_node *value,
                         size_t marks)
{
    const struct rule *const *rules = check->details;
    size_t match = SIZE_MAX;
    for (size_t i = 0; i < check->count && run->halt == RUN_GOING; i++) {
        if (!run_try(run, rules[i], value, marks))
            continue;
        if (match != SIZE_MAX)
            return run_fail(run, value, "matches branches %zu and %zu of oneOf, want one", match,
                            i);
        match = i;
    }
    return match != SIZE_MAX || fail_choice(run, check, value);
}

static bool compile_not(const struct site *site)
{
    struct check *check = site_add_check(site);
    check->rule = site_subschema_in_place(site, site->value);
    return check->rule != NULL;
}

static bool check_not(struct run *run, const struct check *check, const struct tree_node *value,
                      size_t marks G_GNUC_UNUSED)
{
    return !run_try(run, check->rule, value, NO_MARKS) ||
           run_fail(run, value, "matches the schema under 'not'");
}

static bool compile_branch(const struct site *site, const char *name, const struct rule **rule)
{
    const struct tree_node *node = site_sibling(site, name);
    if (node != NULL)
        *rule = site_subschema_in_place(site, node);
    return node == NULL || *rule != NULL;
}

static bool compile_if(const struct site *site)
{
    struct check *check = site_add_check(site);
    struct branches *branches = compiler_allocate(site->compiler, 1, sizeof *branches);
    check->details = branches;
    return compile_branch(site, "if", &check->rule) &&
           compile_branch(site, "then", &branches->then) &&
           compile_branch(site, "else", &branches->otherwise);
}

static bool check_if(struct run *run, const struct check *check, const struct tree_node *value,
                     size_t marks)
{
    const struct branches *branches = check->details;
    const struct rule *branch =
        run_try(run, check->rule, value, marks) ? branches->then : branches->otherwise;
    return branch == NULL || run_apply(run, branch, value, marks);
}

static bool compile_unevaluated(const struct site *site)
{
    site->rule->needs_marks = true;
    return compile_subschema(site);
}

static bool check_unevaluated(struct run *run, const struct check *check,
                              const struct tree_node *value, size_t marks)
{
    bool is_valid = run_spend(run, value->count / 8);
    size_t position = 0;
    for (const struct tree_node *child = tree_first(value); child != NULL;
         child = tree_next(child), position++) {
        if (run_is_marked(run, marks, position))
            continue;
        run_mark(run, marks, position);
        if (!run_goes_on(run, run_apply(run, check->rule, child, NO_MARKS), &is_valid))
            break;
    }
    return is_valid;
}

const struct keyword logic_keywords[] = {
    {"allOf", SINCE(4), KIND(ARRAY), KIND_ANY, compile_all_of, check_in_place},
    {"anyOf", SINCE(4), KIND(ARRAY), KIND_ANY, compile_choice, check_any_of},
    {"oneOf", SINCE(4), KIND(ARRAY), KIND_ANY, compile_choice, check_one_of},
    {"not", SINCE(4), KIND_SCHEMA, KIND_ANY, compile_not, check_not},
    {"if", SINCE(7), KIND_SCHEMA, KIND_ANY, compile_if, check_if},
    {"then", SINCE(7), KIND_SCHEMA, .compile = compile_unapplied},
    {"else", SINCE(7), KIND_SCHEMA, .compile = compile_unapplied},
    {"unevaluatedItems", SINCE(2019), KIND_SCHEMA, KIND(ARRAY), compile_unevaluated,
     check_unevaluated},
    {"unevaluatedProperties", SINCE(2019), KIND_SCHEMA, KIND(OBJECT), compile_unevaluated,
     check_unevaluated},
    {0},
};
