/* The keywords for any value, for numbers and for strings. */
#include "base/compare.h"
#include "schema/compiler.h"
#include "schema/format.h"
#include "schema/run.h"

#include <stdlib.h>

struct choice {
    uint64_t hash; /* first, for compare_numbers_at */
    const struct tree_node *value;
};

struct bound {
    struct number limit;
    int refused_side; /* -1 for a minimum, 1 for a maximum */
    bool is_exclusive;
};

static bool add_type(const struct site *site, const struct tree_node *name)
{
    static const struct {
        const char *name;
        unsigned kinds; /* none for an integer */
    } types[] = {
        {"null", KIND(NULL)},     {"boolean", KIND_BOOLEAN}, {"integer", 0},
        {"number", KIND(NUMBER)}, {"string", KIND(STRING)},  {"array", KIND(ARRAY)},
        {"object", KIND(OBJECT)},
    };
    struct rule *rule = site->rule;
    for (size_t i = 0; name->kind == JSON_KIND_STRING && i < G_N_ELEMENTS(types); i++) {
        if (!slice_equal(name->text, slice_of_string(types[i].name)))
            continue;
        if (types[i].kinds == 0 ? rule->admits_integers : (rule->kinds & types[i].kinds) != 0)
            return compiler_fail(site->compiler, site->value, "lists '%s' twice", types[i].name);
        rule->kinds |= types[i].kinds;
        rule->admits_integers |= types[i].kinds == 0;
        return true;
    }
    return compiler_fail(site->compiler, name,
                         "'%.*s%s' is not one of the strings null, boolean, integer, number, "
                         "string, array and object",
                         EXCERPT(name->text));
}

static bool compile_type(const struct site *site)
{
    site->rule->kinds = 0;
    if (site->value->count == 0)
        return add_type(site, site->value);
    TREE_EACH (name, site->value) {
        if (!add_type(site, name))
            return false;
    }
    return true;
}

static void add_choices(const struct site *site, const struct tree_node *first, size_t count)
{
    struct choice *choices = compiler_allocate(site->compiler, count, sizeof *choices);
    for (size_t i = 0; i < count; i++, first += first->next)
        choices[i] = (struct choice){tree_hash(first), first};
    qsort(choices, count, sizeof *choices, compare_numbers_at);
    struct check *check = site_add_check(site);
    check->details = choices;
    check->count = count;
}

static bool compile_enum(const struct site *site)
{
    if (site->value->count == 0 && site->rule->resource->draft == SCHEMA_DRAFT_4)
        return compiler_fail(site->compiler, site->value,
                             "must list at least one value in draft 4");
    add_choices(site, site->value + site->value->first, site->value->count);
    return true;
}

static bool compile_const(const struct site *site)
{
    add_choices(site, site->value, 1);
    return true;
}

/* `details` is `count` choices, in the order of their hashes. */
static bool is_a_choice(struct run *run, const struct check *check, const struct tree_node *value)
{
    if (!run_spend(run, tree_steps(value)))
        return false;
    const struct choice *choices = check->details;
    uint64_t hash = tree_hash(value);
    size_t low = 0;
    for (size_t high = check->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (choices[middle].hash < hash)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < check->count && choices[low].hash == hash; low++) {
        if (!run_spend(run, tree_steps(value) + tree_steps(choices[low].value)))
            return false;
        if (tree_equal(value, choices[low].value))
            return true;
    }
    return false;
}

static bool check_enum(struct run *run, const struct check *check, const struct tree_node *value,
                       size_t marks G_GNUC_UNUSED)
{
    return is_a_choice(run, check, value) ||
           run_fail(run, value, "value must be one of %.*s%s", EXCERPT(check->keyword->text));
}

static bool check_const(struct run *run, const struct check *check, const struct tree_node *value,
                        size_t marks G_GNUC_UNUSED)
{
    const char *quote = check->keyword->kind == JSON_KIND_STRING ? "'" : "";
    return is_a_choice(run, check, value) || run_fail(run, value, "value must be %s%.*s%s%s", quote,
                                                      EXCERPT(check->keyword->text), quote);
}

/* Draft 4 makes a bound exclusive by a flag beside it. */
static bool add_bound(const struct site *site, int refused_side, const char *exclusive_name)
{
    const struct tree_node *exclusive = site_sibling(site, exclusive_name);
    struct bound *bound = compiler_allocate(site->compiler, 1, sizeof *bound);
    *bound = (struct bound){
        .limit = tree_number(site->value),
        .refused_side = refused_side,
        .is_exclusive =
            exclusive != NULL && (exclusive == site->value || exclusive->kind == JSON_KIND_TRUE),
    };
    site_add_check(site)->details = bound;
    return true;
}

static bool compile_minimum(const struct site *site)
{
    return add_bound(site, -1, "exclusiveMinimum");
}

static bool compile_maximum(const struct site *site)
{
    return add_bound(site, 1, "exclusiveMaximum");
}

static bool compile_exclusive_flag(const struct site *site)
{
    const char *bound =
        strcmp(site->keyword->name, "exclusiveMinimum") == 0 ? "minimum" : "maximum";
    return site_sibling(site, bound) != NULL ||
           compiler_fail(site->compiler, site->value, "needs %s beside it in draft 4", bound);
}

static bool check_bound(struct run *run, const struct check *check, const struct tree_node *value,
                        size_t marks G_GNUC_UNUSED)
{
    const struct bound *bound = check->details;
    if (!run_spend(run, number_steps(value->text.size)))
        return false;
    int order = number_compare(run_number(run, value), &bound->limit);
    if (order == 0 ? !bound->is_exclusive : (order < 0) != (bound->refused_side < 0))
        return true;
    static const char *const wants[2][2] = {{"at least", "more than"}, {"at most", "less than"}};
    return run_fail(run, value, "%.*s: got %.*s%s, want %s %.*s%s",
                    SLICE_FORMAT(check->keyword->name), EXCERPT(value->text),
                    wants[bound->refused_side > 0][bound->is_exclusive],
                    EXCERPT(check->keyword->text));
}

static bool compile_multiple(const struct site *site)
{
    struct number *divisor = compiler_allocate(site->compiler, 1, sizeof *divisor);
    *divisor = tree_number(site->value);
    site_add_check(site)->details = divisor;
    return (divisor->digit_count > 0 && !divisor->is_negative) ||
           compiler_fail(site->compiler, site->value, "must be more than 0");
}

static bool check_multiple(struct run *run, const struct check *check,
                           const struct tree_node *value, size_t marks G_GNUC_UNUSED)
{
    const struct number *number = run_number(run, value);
    if (!run_spend(run,
                   number_steps(value->text.size) + number_multiple_steps(number, check->details)))
        return false;
    return number_is_multiple(number, check->details) ||
           run_fail(run, value, "multipleOf: got %.*s%s, want a multiple of %.*s%s",
                    EXCERPT(value->text), EXCERPT(check->keyword->text));
}

/* Each has exactly one byte that is not of the form 10xxxxxx. */
static size_t count_code_points(struct run *run, struct slice text)
{
    run_spend(run, text.size / 32);
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += ((uint8_t)text.data[i] & 0xc0) != 0x80;
    return count;
}

/* A code point has one to four bytes, so the size alone settles most cases of these two. */
static bool check_min_length(struct run *run, const struct check *check,
                             const struct tree_node *value, size_t marks G_GNUC_UNUSED)
{
    if ((value->text.size + 3) / 4 >= check->count)
        return true;
    size_t length = count_code_points(run, value->text);
    return length >= check->count || run_fail_count(run, check, value, length);
}

static bool check_max_length(struct run *run, const struct check *check,
                             const struct tree_node *value, size_t marks G_GNUC_UNUSED)
{
    if (value->text.size <= check->count)
        return true;
    size_t length = count_code_points(run, value->text);
    return length <= check->count || run_fail_count(run, check, value, length);
}

static bool compile_pattern(const struct site *site)
{
    struct check *check = site_add_check(site);
    check->details = site_pattern(site, site->value, site->value->text);
    return check->details != NULL;
}

static bool check_pattern(struct run *run, const struct check *check, const struct tree_node *value,
                          size_t marks G_GNUC_UNUSED)
{
    return run_matches(run, check->details, value->text) ||
           run_fail(run, value, "does not match pattern '%.*s%s'", EXCERPT(check->keyword->text));
}

static bool compile_format(const struct site *site)
{
    const struct format *format = format_find(site->value->text);
    if (format != NULL)
        site_add_check(site)->details = format;
    return true;
}

static bool check_format(struct run *run, const struct check *check, const struct tree_node *value,
                         size_t marks G_GNUC_UNUSED)
{
    const struct format *format = check->details;
    return run_spend(run, format_steps(format, value->text)) &&
           (format_check(format, value->text) ||
            run_fail(run, value, "is not a valid '%s'", format_name(format)));
}

const struct keyword value_keywords[] = {
    {"type", SINCE(4), KIND(STRING) | KIND(ARRAY), .compile = compile_type},
    {"const", SINCE(6), KIND_ANY, KIND_ANY, compile_const, check_const},
    {"enum", SINCE(4), KIND(ARRAY), KIND_ANY, compile_enum, check_enum},
    {"minimum", SINCE(4), KIND(NUMBER), KIND(NUMBER), compile_minimum, check_bound},
    {"maximum", SINCE(4), KIND(NUMBER), KIND(NUMBER), compile_maximum, check_bound},
    {"exclusiveMinimum", SINCE(6), KIND(NUMBER), KIND(NUMBER), compile_minimum, check_bound},
    {"exclusiveMaximum", SINCE(6), KIND(NUMBER), KIND(NUMBER), compile_maximum, check_bound},
    {"exclusiveMinimum", DRAFTS(4, 4), KIND_BOOLEAN, .compile = compile_exclusive_flag},
    {"exclusiveMaximum", DRAFTS(4, 4), KIND_BOOLEAN, .compile = compile_exclusive_flag},
    {"multipleOf", SINCE(4), KIND(NUMBER), KIND(NUMBER), compile_multiple, check_multiple},
    {"minLength", SINCE(4), KIND(NUMBER), KIND(STRING), compile_count, check_min_length},
    {"maxLength", SINCE(4), KIND(NUMBER), KIND(STRING), compile_count, check_max_length},
    {"pattern", SINCE(4), KIND(STRING), KIND(STRING), compile_pattern, check_pattern},
    {"format", SINCE(4), KIND(STRING), KIND(STRING), compile_format, check_format},
    {0},
};
