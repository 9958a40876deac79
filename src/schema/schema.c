#include "schema/compiler.h"
#include "schema/pattern.h"

#define MAX_DOCUMENT_DEPTH 64
#define REFUSAL "invalid argument: schema: "

static void free_pattern(void *pattern)
{
    pattern_free(pattern);
}

static void free_name_map(void *map)
{
    g_tree_unref(map);
}

static void free_elements(void *elements)
{
    g_ptr_array_unref(elements);
}

static struct schema *create_schema(void)
{
    struct schema *schema = g_new0(struct schema, 1);
    g_atomic_ref_count_init(&schema->references);
    schema->blocks = g_ptr_array_new_with_free_func(g_free);
    schema->patterns = g_ptr_array_new_with_free_func(free_pattern);
    schema->name_maps = g_ptr_array_new_with_free_func(free_name_map);
    return schema;
}

/* `json` must be valid. Stops once `out` is over the limit. */
static void append_without_whitespace(struct buffer *out, struct slice json)
{
    bool is_in_string = false;
    for (size_t i = 0; i < json.size && out->size <= SCHEMA_MAX_BYTES; i++) {
        char byte = json.data[i];
        if (is_in_string || !g_ascii_isspace(byte))
            buffer_append_byte(out, byte);
        if (byte == '\\')
            buffer_append_byte(out, json.data[++i]);
        else if (byte == '"')
            is_in_string = !is_in_string;
    }
}

static bool read_document(struct schema *schema, struct slice document, struct error *error)
{
    struct json_scanner scanner = json_scanner_of(document);
    struct json_span root = {0};
    json_scan_value(&scanner, &root);
    if (!json_scan_finish(&scanner, error)) {
        error->code = ERROR_INVALID;
        return error_prefix(error, "invalid argument: schema");
    }
    if (root.kind != JSON_KIND_OBJECT && root.kind != JSON_KIND_TRUE)
        return error_set(error, ERROR_INVALID, REFUSAL "the document must be an object or true");

    append_without_whitespace(&schema->text, root.text);
    if (schema->text.size > SCHEMA_MAX_BYTES)
        return error_set(error, ERROR_INVALID, REFUSAL "the document is larger than %d KiB",
                         (int)(SCHEMA_MAX_BYTES / KIB));
    enum tree_outcome outcome =
        tree_parse(&schema->tree, schema_text(schema), MAX_DOCUMENT_DEPTH, error);
    if (outcome == TREE_TOO_DEEP)
        return error_set(error, ERROR_INVALID, REFUSAL "the document nests deeper than %d levels",
                         MAX_DOCUMENT_DEPTH);
    return outcome == TREE_PARSED ||
           error_set(error, ERROR_INVALID, REFUSAL "a number has an exponent outside -%d to %d",
                     NUMBER_MAX_EXPONENT, NUMBER_MAX_EXPONENT);
}

static bool compile_document(struct schema *schema, struct error *error)
{
    struct compiler compiler = {.schema = schema, .error = error};
    compiler.resources = identifiers_create_map(&compiler);
    compiler.elements = g_hash_table_new_full(NULL, NULL, NULL, free_elements);
    schema->rules = compiler_allocate(&compiler, tree_size(&schema->tree), sizeof(struct rule *));
    bool compiled =
        compiler_rule(&compiler, schema_root(schema), NULL) != NULL && references_link(&compiler);
    if (compiler.references != NULL)
        g_array_unref(compiler.references);
    g_hash_table_unref(compiler.elements);
    return compiled;
}

struct schema *schema_compile(struct slice document, struct error *error)
{
    struct schema *schema = create_schema();
    if (read_document(schema, document, error) && compile_document(schema, error))
        return schema;
    schema_unref(schema);
    return NULL;
}

struct schema *schema_ref(struct schema *schema)
{
    g_atomic_ref_count_inc(&schema->references);
    return schema;
}

void schema_unref(struct schema *schema)
{
    if (schema == NULL || !g_atomic_ref_count_dec(&schema->references))
        return;
    g_ptr_array_unref(schema->name_maps);
    g_ptr_array_unref(schema->patterns);
    g_ptr_array_unref(schema->blocks);
    tree_free(&schema->tree);
    buffer_free(&schema->text);
    g_free(schema);
}

struct slice schema_text(const struct schema *schema)
{
    return buffer_slice(&schema->text);
}

const struct tree_node *schema_root(const struct schema *schema)
{
    return tree_root(&schema->tree);
}

enum schema_draft schema_draft(const struct schema *schema)
{
    return schema->rules[0]->resource->draft;
}

bool schema_has_inner_resources(const struct schema *schema)
{
    return schema->has_inner_resources;
}

bool schema_mixes_drafts(const struct schema *schema)
{
    return schema->mixes_drafts;
}

const struct tree_node *schema_reference_target(const struct schema *schema,
                                                const struct tree_node *subschema)
{
    const struct rule *rule = schema->rules[subschema - schema_root(schema)];
    return rule == NULL ? NULL : rule->reference_target;
}
