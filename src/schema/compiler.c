#include "schema/compiler.h"

#include "base/text.h"
#include "schema/pattern.h"
#include "schema/report.h"

#define MAX_PATTERN_BYTES (16 * MIB)

static const struct keyword *const keyword_tables[] = {
    value_keywords, object_keywords, array_keywords, reference_keywords, logic_keywords,
};

bool compiler_fail(struct compiler *compiler, const struct tree_node *place, const char *format,
                   ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *detail = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    struct report report = {0};
    text_append_printable(&report.text,
                          report_pointer(&report, schema_root(compiler->schema), place));
    buffer_append(&report.text, SLICE("': "));
    text_append_printable(&report.text, slice_of_string(detail));
    error_set(compiler->error, ERROR_INVALID, "invalid argument: schema: at '%.*s",
              SLICE_FORMAT(buffer_slice(&report.text)));
    report_free(&report);
    return false;
}

void *compiler_allocate(struct compiler *compiler, size_t count, size_t size)
{
    void *block = g_malloc0_n(MAX(count, 1), size);
    g_ptr_array_add(compiler->schema->blocks, block);
    return block;
}

void compiler_add_edge(struct compiler *compiler, struct rule *from, struct rule *to)
{
    struct edge *edge = compiler_allocate(compiler, 1, sizeof *edge);
    *edge = (struct edge){to, from->edges};
    from->edges = edge;
}

static bool check_kind(const struct site *site)
{
    static const char *const names[] = {
        [JSON_KIND_TRUE] = "a boolean",   [JSON_KIND_NUMBER] = "a number",
        [JSON_KIND_STRING] = "a string",  [JSON_KIND_ARRAY] = "an array",
        [JSON_KIND_OBJECT] = "an object",
    };
    if ((site->keyword->takes & 1U << site->value->kind) != 0)
        return true;
    g_autoptr(GString) wanted = g_string_new(NULL);
    for (unsigned kind = JSON_KIND_OBJECT; kind >= JSON_KIND_TRUE; kind--) {
        if ((site->keyword->takes & 1U << kind) != 0)
            g_string_append_printf(wanted, "%s%s", wanted->len > 0 ? " or " : "", names[kind]);
    }
    return compiler_fail(site->compiler, site->value, "must be %s in this draft", wanted->str);
}

static bool compile_keyword(const struct site *site)
{
    return site->keyword->compile == NULL || site->keyword->compile(site);
}

static bool visit_keywords(struct compiler *compiler, struct rule *rule,
                           bool (*visit)(const struct site *site))
{
    enum schema_draft draft = rule->resource->draft;
    for (size_t i = 0; i < G_N_ELEMENTS(keyword_tables); i++) {
        for (const struct keyword *row = keyword_tables[i]; row->name != NULL; row++) {
            if (draft < row->since || draft > row->until)
                continue;
            struct site site = {compiler, rule, row,
                                tree_member(rule->source, slice_of_string(row->name))};
            if (site.value != NULL && !visit(&site))
                return false;
        }
    }
    return true;
}

/* Up to draft 7, what stands beside a `$ref` must be well formed but has no effect. */
static void ignore_siblings_of_reference(struct rule *rule)
{
    const struct tree_node *reference = tree_member(rule->source, SLICE("$ref"));
    if (reference == NULL || rule->resource->draft > SCHEMA_DRAFT_7)
        return;
    while (rule->checks->keyword != reference)
        rule->checks = rule->checks->next;
    rule->checks->next = NULL;
    rule->kinds = KIND_ANY;
    rule->edges = NULL;
}

static bool may_be_a_schema(const struct tree_node *node, const struct resource *enclosing)
{
    if (enclosing == NULL || enclosing->draft > SCHEMA_DRAFT_4 ||
        slice_equal(node->name, SLICE("additionalProperties")) ||
        slice_equal(node->name, SLICE("additionalItems")))
        return (KIND_SCHEMA & 1U << node->kind) != 0;
    return node->kind == JSON_KIND_OBJECT;
}

/* Keywords call this in turn, as deep as the document goes. References wait, so they add nothing.
 */
struct rule *compiler_rule(struct compiler *compiler, const struct tree_node *node,
                           struct resource *enclosing)
{
    struct rule **slot = &compiler->schema->rules[node - schema_root(compiler->schema)];
    if (*slot != NULL)
        return *slot;
    if (!may_be_a_schema(node, enclosing)) {
        compiler_fail(compiler, node, "must be a schema: an object or, after draft 4, a boolean");
        return NULL;
    }
    struct rule *rule = *slot = compiler_allocate(compiler, 1, sizeof *rule);
    rule->source = node;
    rule->kinds = node->kind == JSON_KIND_FALSE ? 0 : KIND_ANY;
    if (!identifiers_declare(compiler, rule, enclosing) ||
        !visit_keywords(compiler, rule, check_kind) ||
        !visit_keywords(compiler, rule, compile_keyword))
        return NULL;
    ignore_siblings_of_reference(rule);
    return rule;
}

struct check *site_add_check(const struct site *site)
{
    struct check *check = compiler_allocate(site->compiler, 1, sizeof *check);
    check->passes = site->keyword->passes;
    check->kinds = site->keyword->applies_to;
    check->keyword = site->value;
    struct rule *rule = site->rule;
    *(rule->last_check == NULL ? &rule->checks : &rule->last_check->next) = check;
    rule->last_check = check;
    return check;
}

const struct tree_node *site_sibling(const struct site *site, const char *name)
{
    return tree_member(site->rule->source, slice_of_string(name));
}

struct rule *site_subschema(const struct site *site, const struct tree_node *node)
{
    return compiler_rule(site->compiler, node, site->rule->resource);
}

struct rule *site_subschema_in_place(const struct site *site, const struct tree_node *node)
{
    struct rule *rule = site_subschema(site, node);
    if (rule != NULL)
        compiler_add_edge(site->compiler, site->rule, rule);
    return rule;
}

const struct rule **site_subschemas(const struct site *site, bool are_in_place)
{
    if (site->value->count == 0) {
        compiler_fail(site->compiler, site->value, "must list at least one schema");
        return NULL;
    }
    const struct rule **rules =
        compiler_allocate(site->compiler, site->value->count, sizeof(struct rule *));
    size_t count = 0;
    TREE_EACH (node, site->value) {
        rules[count] =
            are_in_place ? site_subschema_in_place(site, node) : site_subschema(site, node);
        if (rules[count++] == NULL)
            return NULL;
    }
    return rules;
}

bool site_read_count(const struct site *site, const struct tree_node *node, uint64_t *count)
{
    struct number number = tree_number(node);
    if (number.is_negative || !number_is_integer(&number))
        return compiler_fail(site->compiler, node, "must be an integer, 0 or more");
    *count = number_to_count(&number);
    return true;
}

const struct pattern *site_pattern(const struct site *site, const struct tree_node *place,
                                   struct slice source)
{
    struct compiler *compiler = site->compiler;
    struct pattern *pattern = pattern_compile(source, compiler->error);
    if (pattern == NULL) {
        compiler_fail(compiler, place, "%s", compiler->error->message);
        return NULL;
    }
    g_ptr_array_add(compiler->schema->patterns, pattern);
    compiler->pattern_bytes += pattern_bytes(pattern);
    if (compiler->pattern_bytes > MAX_PATTERN_BYTES) {
        compiler_fail(compiler, place,
                      "the patterns need more than %d MiB in all; use fewer or simpler ones",
                      (int)(MAX_PATTERN_BYTES / MIB));
        return NULL;
    }
    return pattern;
}

bool compile_count(const struct site *site)
{
    return site_read_count(site, site->value, &site_add_check(site)->count);
}

bool compile_subschema(const struct site *site)
{
    struct check *check = site_add_check(site);
    check->rule = site_subschema(site, site->value);
    return check->rule != NULL;
}

bool compile_unapplied(const struct site *site)
{
    return site_subschema(site, site->value) != NULL;
}
