#include "schema/run.h"

#include "schema/pattern.h"

#include <inttypes.h>
#include <stdio.h>

/* Rules within rules, which bounds the stack: eight for each level that a payload may have. */
#define MAX_DEPTH 2048
#define MAX_MARK_BYTES (16 * MIB)
#define MAX_DETAIL_BYTES 512
#define STEPS_PER_VIOLATION 32

bool run_halt(struct run *run, enum run_halt reason)
{
    if (run->halt == RUN_GOING)
        run->halt = reason;
    return false;
}

bool run_fail(struct run *run, const struct tree_node *value, const char *format, ...)
{
    if (!run->is_reporting || run->halt != RUN_GOING)
        return false;
    char detail[MAX_DETAIL_BYTES];
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);

    struct report *report = &run->workspace->report;
    const struct tree_node *root = tree_root(&run->workspace->tree);
    if (!report_add(report, report_pointer(report, root, value), detail))
        return run_halt(run, RUN_REPORT_FULL);
    run_spend(run, STEPS_PER_VIOLATION + ((size_t)(value - root) + report->pointer.size) / 16);
    return false;
}

bool run_matches(struct run *run, const struct pattern *pattern, struct slice text)
{
    enum pattern_outcome outcome =
        pattern_match(pattern, text, run->workspace->pattern_scratch, &run->steps_left);
    if (outcome == PATTERN_TOO_COSTLY)
        return run_halt(run, run->steps_left == 0 ? RUN_OUT_OF_STEPS : RUN_PATTERN_TOO_COSTLY);
    return outcome == PATTERN_MATCH;
}

__attribute__((cold)) static bool fail_type(struct run *run, const struct rule *rule,
                                            const struct tree_node *value)
{
    static const char *const names[] = {
        [JSON_KIND_NULL] = "null",     [JSON_KIND_FALSE] = "boolean", [JSON_KIND_TRUE] = "boolean",
        [JSON_KIND_NUMBER] = "number", [JSON_KIND_STRING] = "string", [JSON_KIND_ARRAY] = "array",
        [JSON_KIND_OBJECT] = "object",
    };
    const struct tree_node *type = tree_member(rule->source, SLICE("type"));
    if (type == NULL)
        return run_fail(run, value, "no value is allowed here");
    char wanted[MAX_DETAIL_BYTES];
    size_t size = 0;
    for (const struct tree_node *name = type->count > 0 ? tree_first(type) : type; name != NULL;
         name = name == type ? NULL : tree_next(name))
        size += (size_t)snprintf(wanted + size, sizeof wanted - size, "%s%.*s",
                                 size > 0 ? " or " : "", SLICE_FORMAT(name->text));
    return run_fail(run, value, "got %s, want %s", names[value->kind], wanted);
}

static inline bool has_type(struct run *run, const struct rule *rule, const struct tree_node *value)
{
    if ((rule->kinds & 1U << value->kind) != 0)
        return true;
    if (rule->admits_integers && value->kind == JSON_KIND_NUMBER) {
        if (number_is_integer(run_number(run, value)))
            return run_spend(run, number_steps(value->text.size));
        run_spend(run, number_steps(value->text.size));
    }
    return run->is_reporting && fail_type(run, rule, value);
}

static bool leave(struct run *run, const struct tree_node *place)
{
    if (run->halt != RUN_GOING && run->halted_at == NULL)
        run->halted_at = place;
    return false;
}

__attribute__((always_inline)) static inline bool
apply_checks(struct run *run, const struct rule *rule, const struct tree_node *value, size_t marks)
{
    const struct scope *outer = run->scope;
    struct scope scope = {rule->resource, outer};
    if (outer == NULL || outer->resource != rule->resource)
        run->scope = &scope;
    run->depth++;

    bool is_valid = true;
    for (const struct check *check = rule->checks; check != NULL; check = check->next) {
        bool passed = run_spend(run, 1) && ((check->kinds & 1U << value->kind) == 0 ||
                                            check->passes(run, check, value, marks));
        if (!run_goes_on(run, passed, &is_valid)) {
            is_valid = leave(run, check->keyword);
            break;
        }
    }
    run->depth--;
    run->scope = outer;
    return is_valid;
}

/* Gives the checks a fresh set of marks, and adds it to `marks` if they pass. */
__attribute__((noinline)) static bool apply_checks_apart(struct run *run, const struct rule *rule,
                                                         const struct tree_node *value,
                                                         size_t marks)
{
    struct buffer *stack = &run->workspace->marks;
    size_t own = stack->size;
    size_t size = (value->count + 7) / 8;
    if (own + size > MAX_MARK_BYTES)
        run_halt(run, RUN_TOO_DEEP);
    if (run->halt != RUN_GOING || !run_spend(run, size / 16))
        return leave(run, rule->source);
    memset(buffer_extend(stack, size), 0, size);

    bool is_valid = apply_checks(run, rule, value, own);
    uint8_t *bits = (uint8_t *)stack->data;
    for (size_t i = 0; is_valid && marks != NO_MARKS && i < size; i++)
        bits[marks + i] |= bits[own + i];
    stack->size = own;
    return is_valid;
}

__attribute__((always_inline)) static inline bool apply(struct run *run, const struct rule *rule,
                                                        const struct tree_node *value, size_t marks,
                                                        bool is_apart)
{
    if (!run_spend(run, 1) || !has_type(run, rule, value))
        return leave(run, rule->source);
    if (rule->checks == NULL)
        return true;
    if (run->depth == MAX_DEPTH) {
        run_halt(run, RUN_TOO_DEEP);
        return leave(run, rule->source);
    }
    return is_apart && value->count > 0 ? apply_checks_apart(run, rule, value, marks)
                                        : apply_checks(run, rule, value, marks);
}

bool run_apply(struct run *run, const struct rule *rule, const struct tree_node *value,
               size_t marks)
{
    return apply(run, rule, value, marks, rule->needs_marks);
}

bool run_try(struct run *run, const struct rule *rule, const struct tree_node *value, size_t marks)
{
    bool was_reporting = run->is_reporting;
    run->is_reporting = false;
    bool is_valid = apply(run, rule, value, marks, rule->needs_marks || marks != NO_MARKS);
    run->is_reporting = was_reporting;
    return is_valid;
}

bool check_in_place(struct run *run, const struct check *check, const struct tree_node *value,
                    size_t marks)
{
    return run_apply(run, check->rule, value, marks);
}

bool run_fail_count(struct run *run, const struct check *check, const struct tree_node *value,
                    uint64_t count)
{
    return run_fail(run, value, "%.*s: got %" PRIu64 ", want %" PRIu64,
                    SLICE_FORMAT(check->keyword->name), count, check->count);
}

bool check_min_children(struct run *run, const struct check *check, const struct tree_node *value,
                        size_t marks G_GNUC_UNUSED)
{
    return value->count >= check->count || run_fail_count(run, check, value, value->count);
}

bool check_max_children(struct run *run, const struct check *check, const struct tree_node *value,
                        size_t marks G_GNUC_UNUSED)
{
    return value->count <= check->count || run_fail_count(run, check, value, value->count);
}
