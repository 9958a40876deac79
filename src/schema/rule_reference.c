/* The keywords that refer to other subschemas, or hold them for that, and those that only annotate.
 */
#include "schema/compiler.h"
#include "schema/run.h"

struct reference {
    struct rule *from;
    struct check *check;
};

/* `details` is the anchor's name and `count` its size. The outermost resource that has it wins. */
static bool check_dynamic(struct run *run, const struct check *check, const struct tree_node *value,
                          size_t marks)
{
    const struct rule *target = check->rule;
    for (const struct scope *scope = run->scope; scope != NULL; scope = scope->outer) {
        if (!run_spend(run, 1 + check->count / 16))
            return false;
        const struct rule *found = g_tree_lookup(scope->resource->dynamic_anchors, check->details);
        if (found != NULL)
            target = found;
    }
    return run_apply(run, target, value, marks);
}

static bool compile_reference(const struct site *site)
{
    struct compiler *compiler = site->compiler;
    if (compiler->references == NULL)
        compiler->references = g_array_new(false, false, sizeof(struct reference));
    struct reference reference = {site->rule, site_add_check(site)};
    g_array_append_val(compiler->references, reference);
    return true;
}

static bool compile_recursive_reference(const struct site *site)
{
    if (!slice_equal(site->value->text, SLICE("#")))
        return compiler_fail(site->compiler, site->value, "must be '#'");
    return compile_reference(site);
}

static bool compile_definitions(const struct site *site)
{
    TREE_EACH (definition, site->value) {
        if (site_subschema(site, definition) == NULL)
            return false;
    }
    return true;
}

static bool link_reference(struct compiler *compiler, struct reference reference)
{
    struct check *check = reference.check;
    const char *anchor = NULL;
    struct rule *target =
        identifiers_resolve(compiler, check->keyword, reference.from->resource, &anchor);
    if (target == NULL)
        return false;
    check->rule = target;
    if (slice_equal(check->keyword->name, SLICE("$recursiveRef")))
        anchor = "";

    if (check->passes == check_in_place) {
        reference.from->reference_target = target->source;
    } else if (anchor != NULL &&
               g_tree_lookup(target->resource->dynamic_anchors, anchor) == target) {
        /* Where this leads is not known yet, so a cycle through it is left to the run's limits. */
        check->details = anchor;
        check->count = strlen(anchor);
        return true;
    }
    check->passes = check_in_place;
    compiler_add_edge(compiler, reference.from, target);
    return true;
}

/* Searches depth first, using up the edges. Returns a rule that is on a cycle, or NULL. */
static const struct rule *find_cycle(struct rule *start, GPtrArray *path)
{
    g_ptr_array_add(path, start);
    while (path->len > 0) {
        struct rule *rule = g_ptr_array_index(path, path->len - 1);
        if (rule->edges == NULL) {
            rule->search = RULE_CLEARED;
            g_ptr_array_remove_index(path, path->len - 1);
            continue;
        }
        struct rule *next = rule->edges->to;
        rule->search = RULE_ON_THE_PATH;
        rule->edges = rule->edges->next;
        if (next->search == RULE_ON_THE_PATH)
            return rule;
        g_ptr_array_add(path, next);
    }
    return NULL;
}

bool references_link(struct compiler *compiler)
{
    GArray *references = compiler->references;
    if (references == NULL)
        return true;
    /* A target under an unknown keyword is compiled only now, and may add references. */
    for (size_t i = 0; i < references->len; i++) {
        if (!link_reference(compiler, g_array_index(references, struct reference, i)))
            return false;
    }
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    for (size_t i = 0; i < references->len; i++) {
        const struct rule *rule =
            find_cycle(g_array_index(references, struct reference, i).from, path);
        if (rule != NULL)
            return compiler_fail(compiler, rule->source,
                                 "is in a $ref cycle that never descends into the value; let the "
                                 "cycle pass through a keyword such as properties or items");
    }
    return true;
}

const struct keyword reference_keywords[] = {
    {"$ref", SINCE(4), KIND(STRING), KIND_ANY, compile_reference, check_in_place},
    {"$recursiveRef", DRAFTS(2019, 2019), KIND(STRING), KIND_ANY, compile_recursive_reference,
     check_dynamic},
    {"$dynamicRef", SINCE(2020), KIND(STRING), KIND_ANY, compile_reference, check_dynamic},
    {"$recursiveAnchor", DRAFTS(2019, 2019), .takes = KIND_BOOLEAN},
    {"$defs", SINCE(2019), KIND(OBJECT), .compile = compile_definitions},
    /* The later meta-schemas still reserve the old name. */
    {"definitions", SINCE(4), KIND(OBJECT), .compile = compile_definitions},
    {"contentSchema", SINCE(2019), KIND_SCHEMA, .compile = compile_unapplied},
    {"contentEncoding", SINCE(7), .takes = KIND(STRING)},
    {"contentMediaType", SINCE(7), .takes = KIND(STRING)},
    {"title", SINCE(4), .takes = KIND(STRING)},
    {"description", SINCE(4), .takes = KIND(STRING)},
    {"examples", SINCE(6), .takes = KIND(ARRAY)},
    {"$comment", SINCE(7), .takes = KIND(STRING)},
    {"readOnly", SINCE(7), .takes = KIND_BOOLEAN},
    {"writeOnly", SINCE(7), .takes = KIND_BOOLEAN},
    {"deprecated", SINCE(2019), .takes = KIND_BOOLEAN},
    {0},
};
