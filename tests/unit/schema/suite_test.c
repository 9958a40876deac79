/* Runs the JSON Schema Test Suite, from the folder of sample data. */
#include "schema/schema.h"
#include "schema/tree.h"
#include "unit/test.h"

#include <glib.h>
#include <stdio.h>

struct tally {
    int passed;
    int failed;
    int need_another_document;
    int expect_format_to_pass;
};

struct suite {
    const char *dialect; /* the suite leaves `$schema` out of the older drafts' cases */
    bool is_required;
    const char *file_name;
    struct schema_workspace *workspace;
    struct tally tally;
};

/* Strings in a tree are unescaped, so their source has to come from the scanner. */
static struct slice source_of_member(const struct tree_node *object, struct slice name)
{
    struct json_scanner scanner = json_scanner_of(object->text);
    struct json_span found;
    struct json_span value = {0};
    json_scan_enter(&scanner, JSON_KIND_OBJECT);
    while (json_scan_member(&scanner, &found) && json_scan_value(&scanner, &value)) {
        if (slice_equal(json_span_inside(found), name))
            break;
    }
    return value.text;
}

/* A topic's schema cannot be `false`, so that one is tested a level down. */
static char *document_of(const struct suite *suite, const struct tree_node *schema)
{
    if (schema->kind == JSON_KIND_FALSE)
        return g_strdup("{\"allOf\":[false]}");
    if (schema->count == 0)
        return g_strndup(schema->text.data, schema->text.size);
    return g_strdup_printf("{\"$schema\":\"%s\",%.*s", suite->dialect,
                           SLICE_FORMAT(slice_after(schema->text, 1)));
}

static bool needs_another_document(const struct suite *suite, const struct tree_node *group)
{
    static const char *const descriptions[] = {
        "remote ref, containing refs itself",
        "validate definition against metaschema",
        "strict-tree schema, guards against misspelled properties",
        "tests for implementation dynamic anchor and reference link",
        "$ref and $dynamicAnchor are independent of order - $defs first",
        "$ref and $dynamicAnchor are independent of order - $ref first",
        "$ref to $dynamicRef finds detached $dynamicAnchor",
    };
    struct slice description = tree_member(group, SLICE("description"))->text;
    for (size_t i = 0; i < G_N_ELEMENTS(descriptions); i++) {
        if (slice_equal(description, slice_of_string(descriptions[i])))
            return true;
    }
    return strcmp(suite->file_name, "refRemote.json") == 0 ||
           strcmp(suite->file_name, "vocabulary.json") == 0;
}

static void run_case(struct suite *suite, const struct schema *schema, const struct tree_node *test)
{
    struct error error = {0};
    bool should_pass = tree_member(test, SLICE("valid"))->kind == JSON_KIND_TRUE;
    bool passes = schema_validate(schema, "suite", source_of_member(test, SLICE("data")),
                                  suite->workspace, NULL, &error) == SCHEMA_VALID;
    struct slice description = tree_member(test, SLICE("description"))->text;
    if (!passes)
        EXPECT_CONTAINS(error.message, "\n- at '");
    if (passes == should_pass) {
        suite->tally.passed++;
    } else if (g_strstr_len(description.data, (gssize)description.size, "only an annotation")) {
        EXPECT_CONTAINS(error.message, "is not a valid");
        suite->tally.expect_format_to_pass++;
    } else {
        suite->tally.failed++;
        if (suite->is_required)
            printf("%s: %.*s: %s\n", suite->file_name, SLICE_FORMAT(description), error.message);
    }
}

static void run_group(struct suite *suite, const struct tree_node *group)
{
    g_autofree char *document = document_of(suite, tree_member(group, SLICE("schema")));
    const struct tree_node *tests = tree_member(group, SLICE("tests"));
    struct error error = {0};
    struct schema *schema = schema_compile(slice_of_string(document), &error);
    if (schema != NULL) {
        TREE_EACH (test, tests) {
            run_case(suite, schema, test);
        }
    } else if (needs_another_document(suite, group)) {
        EXPECT_CONTAINS(error.message, "outside the document");
        suite->tally.need_another_document += (int)tests->count;
    } else {
        printf("%s: %s\n", suite->file_name, error.message);
        suite->tally.failed += (int)tests->count;
    }
    schema_unref(schema);
}

static void run_file(struct suite *suite, const char *folder)
{
    g_autofree char *path = g_build_filename(folder, suite->file_name, NULL);
    g_autofree char *text = NULL;
    EXPECT(g_file_get_contents(path, &text, NULL, NULL));
    int failed_before = suite->tally.failed;
    struct tree tree = {0};
    struct error error;
    EXPECT_EQUAL(tree_parse(&tree, slice_of_string(text), JSON_MAX_DEPTH, &error), TREE_PARSED);
    TREE_EACH (group, tree_root(&tree)) {
        run_group(suite, group);
    }
    if (suite->tally.failed > failed_before)
        printf("%s: %d fail\n", suite->file_name, suite->tally.failed - failed_before);
    tree_free(&tree);
}

static struct tally run_folder(const char *draft, const char *part, const char *dialect)
{
    g_autofree char *folder =
        g_build_filename(g_getenv("DRAY_TEST_DATA"), "json-schema-suite", draft, part, NULL);
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    EXPECT(files != NULL);
    struct suite suite = {dialect, part[0] == '\0', .workspace = schema_workspace_create()};
    while ((suite.file_name = g_dir_read_name(files)) != NULL) {
        if (g_str_has_suffix(suite.file_name, ".json"))
            run_file(&suite, folder);
    }
    schema_workspace_free(suite.workspace);
    return suite.tally;
}

static bool has_suite(const char *draft)
{
    g_autofree char *folder =
        g_build_filename(g_getenv("DRAY_TEST_DATA"), "json-schema-suite", draft, NULL);
    return g_file_test(folder, G_FILE_TEST_IS_DIR);
}

static void run_draft(const char *draft, const char *dialect)
{
    if (g_getenv("DRAY_TEST_DATA") == NULL) {
        printf("DRAY_TEST_DATA does not name the folder of sample data\n");
        skip();
    }
    if (!has_suite(draft)) {
        printf("the sample data has no json-schema-suite/%s\n", draft);
        skip();
    }
    struct tally required = run_folder(draft, "", dialect);
    struct tally optional = run_folder(draft, "optional", dialect);
    struct tally formats = run_folder(draft, "optional/format", dialect);
    printf("%s, required: %d pass, %d fail, %d are refused as they need another document, "
           "%d expect format not to assert\n",
           draft, required.passed, required.failed, required.need_another_document,
           required.expect_format_to_pass);
    printf("%s, optional: %d of %d format cases pass, and %d of %d others\n", draft, formats.passed,
           formats.passed + formats.failed, optional.passed, optional.passed + optional.failed);
    EXPECT(required.passed > 0);
    EXPECT_EQUAL(required.failed, 0);
}

TEST(the_required_cases_of_the_suite_pass_for_draft_4)
{
    run_draft("draft4", "http://json-schema.org/draft-04/schema#");
}

TEST(the_required_cases_of_the_suite_pass_for_draft_6)
{
    run_draft("draft6", "http://json-schema.org/draft-06/schema#");
}

TEST(the_required_cases_of_the_suite_pass_for_draft_2019_09)
{
    run_draft("draft2019-09", "https://json-schema.org/draft/2019-09/schema");
}

TEST(the_required_cases_of_the_suite_pass_for_draft_7)
{
    run_draft("draft7", "http://json-schema.org/draft-07/schema#");
}

TEST(the_required_cases_of_the_suite_pass_for_draft_2020_12)
{
    run_draft("draft2020-12", "https://json-schema.org/draft/2020-12/schema");
}
