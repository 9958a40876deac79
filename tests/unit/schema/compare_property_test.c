/* The two schemas of a pair are made by the same random choices, but for a few. The validator then
 * judges what the comparison accepted. */
#include "unit/schema/compare_fixture.h"

#include <xxhash.h>

enum {
    PAIR_COUNT = 12000,
    MESSAGE_COUNT = 150,
    MAX_DEPTH = 2,
    KEYWORDS_PER_SCHEMA = 2,
    CHOICES_PER_CHANGE = 8,
};

struct writer {
    GString *text;
    bool makes_changes;
};

/* @ stands for a subschema, ~ for a small number and ^ for a type. A change stays in its row.
 * What the entries of a row share comes first, so that it is filled in alike. */
static const char *const keywords[][3] = {
    {"'type':^", "'type':['null',^]", "'type':['number','array','object']"},
    {"'enum':[0,1]", "'enum':[~,'a',[],{}]", "'enum':[0,1,2,3,'a',[],{}]"},
    {"'const':~", "'const':'a'", "'minimum':~"},
    {"'maximum':~", "'exclusiveMaximum':~", "'exclusiveMinimum':~"},
    {"'multipleOf':2", "'multipleOf':1", "'multipleOf':0.5"},
    {"'minLength':~", "'maxLength':~", "'pattern':'b'"},
    {"'minItems':~", "'maxItems':~", "'uniqueItems':true"},
    {"'minProperties':~", "'maxProperties':~", "'propertyNames':@"},
    {"'required':['a']", "'required':['a','b']", "'dependentRequired':{'a':['b']}"},
    {"'properties':{'z':@}", "'properties':{'z':@,'y':@}", "'dependentSchemas':{'a':@}"},
    {"'patternProperties':{'b':@}", "'additionalProperties':@,'patternProperties':{'b':@}",
     "'additionalProperties':@"},
    {"'items':@", "'items':@,'prefixItems':[@]", "'prefixItems':[@]"},
    {"'contains':@", "'contains':@,'minContains':~", "'contains':@,'maxContains':~"},
    {"'anyOf':[@]", "'anyOf':[@,@]", "'oneOf':[@,@]"},
    {"'allOf':[@]", "'allOf':[@,@]", "'not':@"},
    {"'if':@,'then':@", "'if':@,'then':@,'else':@", "'then':@"},
    {"'unevaluatedProperties':@", "'unevaluatedItems':@", "'title':'a'"},
    {"'unevaluatedProperties':@", "'unevaluatedProperties':@,'patternProperties':{'b':@}",
     "'unevaluatedProperties':@,'allOf':[@]"},
    {"'unevaluatedItems':@", "'unevaluatedItems':@,'prefixItems':[@]",
     "'unevaluatedItems':@,'contains':@"},
    {"'items':{'$ref':'#'}", "'items':{'$ref':'#/$defs/d'}", "'items':{'$dynamicRef':'#/$defs/d'}"},
};

/* The stated exception is an open object that gains a property. So the properties above are in no
 * message, and those that are come only in these rows, at the root of both schemas of a pair. So do
 * the references that would make a cycle elsewhere, and branches that no other keyword hides. */
static const char *const root_keywords[][3] = {
    {"'properties':{'a':@,'b':@}", "'properties':{'a':@,'b':@},'additionalProperties':@",
     "'properties':{'a':@,'b':@,'z':@}"},
    {"'additionalProperties':{'type':^},'properties':{'a':@}",
     "'additionalProperties':{'type':^},'properties':{'a':@,'b':@}",
     "'properties':{'a':@},'additionalProperties':false"},
    {"'properties':{'a':@},'patternProperties':{'b':@}",
     "'properties':{'a':@,'b':@},'patternProperties':{'b':@}", "'properties':{'a':@,'b':@}"},
    {"'required':['a']", "'required':['a'],'properties':{'a':@}",
     "'required':['a'],'allOf':[{'properties':{'a':@}},{'minProperties':1}]"},
    {"'anyOf':[{'type':^}]", "'anyOf':[{'type':^},{'type':^}]", "'anyOf':[{'maximum':~},false]"},
    {"'not':{'$ref':'#/$defs/d'}", "'oneOf':[@,{'$ref':'#/$defs/d'}]",
     "'allOf':[{'$ref':'#/$defs/d'}]"},
};

/* Each choice has a seed that depends only on its place, so that a change stays local. */
static uint64_t seed_of(uint64_t parent, uint64_t place)
{
    return XXH3_64bits_withSeed(&place, sizeof place, parent);
}

static size_t choose(const struct writer *writer, uint64_t seed, size_t count)
{
    bool is_changed = writer->makes_changes && seed_of(seed, 0) % CHOICES_PER_CHANGE == 0;
    return seed_of(seed, 1 + is_changed) % count;
}

static void write_keywords(struct writer *writer, uint64_t seed, int depth);

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH */
static void write_subschema(struct writer *writer, uint64_t seed, int depth)
{
    static const char *const leaves[] = {"true", "false", "{'type':'integer'}", "{'maximum':1}"};
    size_t choice = choose(writer, seed, G_N_ELEMENTS(leaves) * (depth < MAX_DEPTH ? 3 : 1));
    if (choice < G_N_ELEMENTS(leaves)) {
        g_string_append(writer->text, leaves[choice]);
        return;
    }
    g_string_append_c(writer->text, '{');
    write_keywords(writer, seed_of(seed, 3), depth);
    g_string_append(writer->text, "'x':0}");
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH */
static void write_keywords(struct writer *writer, uint64_t seed, int depth)
{
    static const char *const types[] = {"'integer'", "'number'", "'string'", "'array'", "'object'"};
    for (uint64_t i = 0; i < KEYWORDS_PER_SCHEMA; i++) {
        uint64_t own = seed_of(seed, i);
        /* Of duplicate keys the last counts, so this row goes last. */
        bool is_root_row = depth == 0 && i == KEYWORDS_PER_SCHEMA - 1 && own % 3 == 0;
        if (!is_root_row && choose(writer, seed_of(own, 0), 4) == 0)
            continue;
        uint64_t pick = seed_of(own, 1);
        const char *const *row = is_root_row ? root_keywords[pick % G_N_ELEMENTS(root_keywords)]
                                             : keywords[pick % G_N_ELEMENTS(keywords)];
        uint64_t place = 3;
        for (const char *at = row[choose(writer, seed_of(own, 2), 3)]; *at != '\0'; at++) {
            if (*at == '@')
                write_subschema(writer, seed_of(own, place++), depth + 1);
            else if (*at == '~')
                g_string_append_c(writer->text, "0123"[choose(writer, seed_of(own, place++), 4)]);
            else if (*at == '^')
                g_string_append(writer->text, types[choose(writer, seed_of(own, place++), 5)]);
            else
                g_string_append_c(writer->text, *at);
        }
        g_string_append_c(writer->text, ',');
    }
}

static struct schema *make_schema(uint64_t seed, bool makes_changes)
{
    g_autoptr(GString) text = g_string_new("{");
    struct writer writer = {text, makes_changes};
    write_keywords(&writer, seed_of(seed, 0), 0);
    g_string_append(text, "'$defs':{'d':");
    write_subschema(&writer, seed_of(seed, 1), 1);
    g_string_append(text, "}}");
    return fixture_compile(text->str);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DEPTH */
static void write_message(GString *text, GRand *random, int depth)
{
    static const char *const leaves[] = {"null", "0",  "1",    "2",     "3",
                                         "1.5",  "-1", "\"\"", "\"a\"", "\"abc\""};
    int kind = depth > MAX_DEPTH ? 0 : g_rand_int_range(random, 0, 3 + depth);
    if (kind != 1 && kind != 2) {
        g_string_append(text, leaves[g_rand_int(random) % G_N_ELEMENTS(leaves)]);
        return;
    }
    const char *separator = "";
    g_string_append_c(text, kind == 1 ? '[' : '{');
    for (const char *name = "abc"; *name != '\0'; name++) {
        if (g_rand_boolean(random))
            continue;
        g_string_append(text, separator);
        if (kind == 2)
            g_string_append_printf(text, "\"%c\":", *name);
        write_message(text, random, depth + 1);
        separator = ",";
    }
    g_string_append_c(text, kind == 1 ? ']' : '}');
}

static bool admits(const struct schema *schema, const char *message,
                   struct schema_workspace *workspace)
{
    struct error error;
    return schema_validate(schema, "test", slice_of_string(message), workspace, NULL, &error) ==
           SCHEMA_VALID;
}

/* The definitions come last. */
static struct slice before_definitions(const struct schema *schema)
{
    struct slice text = schema_text(schema);
    const char *end = g_strstr_len(text.data, (gssize)text.size, "\"$defs\"");
    return slice_of(text.data, (size_t)(end - text.data));
}

/* Returns how many of the messages the old schema admits. */
static size_t expect_no_loss(const struct schema *old, const struct schema *new,
                             const GPtrArray *messages, struct schema_workspace *workspace)
{
    size_t admitted = 0;
    for (guint i = 0; i < messages->len; i++) {
        const char *message = messages->pdata[i];
        if (!admits(old, message, workspace))
            continue;
        admitted++;
        if (!admits(new, message, workspace))
            fail_msg("%s passes %.*s but not %.*s", message, SLICE_FORMAT(schema_text(old)),
                     SLICE_FORMAT(schema_text(new)));
    }
    return admitted;
}

TEST(an_accepted_version_admits_every_message_that_the_old_one_did)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    g_autoptr(GPtrArray) messages = g_ptr_array_new_with_free_func(g_free);
    while (messages->len < MESSAGE_COUNT) {
        GString *text = g_string_new("");
        write_message(text, random, 0);
        g_ptr_array_add(messages, g_string_free(text, false));
    }

    struct schema_workspace *workspace = schema_workspace_create();
    size_t counts[SCHEMA_INCOMPATIBLE + 1] = {0};
    size_t admitted = 0;
    for (uint64_t seed = 0; seed < PAIR_COUNT; seed++) {
        struct schema *old = make_schema(seed, false);
        struct schema *new = make_schema(seed, true);
        struct error error;
        enum schema_relation relation = schema_compare(old, new, &error);
        /* A definition may be unused, so accepting a change there alone does not count. */
        if (relation == SCHEMA_INCOMPATIBLE ||
            !slice_equal(before_definitions(old), before_definitions(new)))
            counts[relation]++;
        if (relation != SCHEMA_INCOMPATIBLE && !slice_equal(schema_text(old), schema_text(new)))
            admitted += expect_no_loss(old, new, messages, workspace);
        schema_unref(old);
        schema_unref(new);
    }
    schema_workspace_free(workspace);

    print_message("%zu pairs accepted and %zu refused; %zu messages carried over\n",
                  counts[SCHEMA_WIDER], counts[SCHEMA_INCOMPATIBLE], admitted);
    EXPECT(counts[SCHEMA_WIDER] > PAIR_COUNT / 20);
    EXPECT(counts[SCHEMA_INCOMPATIBLE] > PAIR_COUNT / 15);
    EXPECT(admitted > counts[SCHEMA_WIDER] * MESSAGE_COUNT / 4);
}
