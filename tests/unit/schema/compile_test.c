#include "validate_fixture.h"

static void expect_unusable(const char *document, const char *part)
{
    struct error error = {0};
    if (compile_quoted(document, &error) != NULL)
        fail_msg("%.200s compiles", document);
    EXPECT_EQUAL(error.code, ERROR_INVALID);
    EXPECT_CONTAINS(error.message, part);
}

TEST(a_schema_is_kept_as_written_but_for_whitespace)
{
    struct error error;
    struct schema *schema =
        compile_quoted(" {\r\n\t'title' : 'a \\' \\\\', 'const': [ 1e1, '\\u0000' ] }\n", &error);
    EXPECT_TEXT(schema_text(schema), "{\"title\":\"a \\\" \\\\\",\"const\":[1e1,\"\\u0000\"]}");
    schema_unref(schema_ref(schema));
    schema_unref(schema);
}

TEST(a_document_is_an_object_or_true)
{
    expect_unusable("false", "must be an object or true");
    expect_unusable("[]", "must be an object or true");
    expect_unusable("{", "invalid json");
    expect_unusable("", "invalid json");
}

TEST(a_document_is_held_to_its_limits)
{
    g_autofree char *deepest = nested("{'items':", "true", "}", 64);
    g_autofree char *too_deep = nested("{'items':", "true", "}", 65);
    g_autofree char *largest = repeated("{'title':'", "a", SCHEMA_MAX_BYTES - 12, "'}");
    g_autofree char *too_large = repeated("{'title':'", "a", SCHEMA_MAX_BYTES - 11, "'}");
    expect_admitted(deepest, "1");
    expect_admitted(largest, "1");
    expect_unusable(too_deep, "deeper than 64 levels");
    expect_unusable(too_large, "larger than 256 KiB");
    expect_unusable("{'default':1e1001}", "exponent");
}

TEST(a_long_base_uri_cannot_multiply_the_memory_of_a_schema)
{
    g_autofree char *start = repeated("{'$id':'https://example.com/", "a", 2000, "/','allOf':[");
    g_autofree char *document = repeated(start, "{'$id':'@'},", 2000, "{}]}");
    expect_unusable(document, "more than 2 MiB in all");
}

TEST(a_reference_must_stay_in_the_document_even_if_unused)
{
    expect_unusable("{'$defs':{'a':{'$ref':'https://example.com/a'}}}",
                    "at '/$defs/a/$ref': 'https://example.com/a' is outside the document");
    expect_unusable("{'items':{'$ref':'file:///a.json'}}", "outside the document");
    expect_unusable("{'items':{'$ref':'.'}}", "outside the document");
    expect_unusable("{'$dynamicRef':'other#a'}", "outside the document");
    expect_unusable("{" DRAFT_7 "'$ref':'#/definitions/a','definitions':{'a':{},'b':{'$ref':'b'}}}",
                    "outside the document");
    expect_unusable("{'$schema':'https://example.com/meta'}", "is not draft 4, 6, 7");
    expect_unusable("{'$ref':'#/$defs/a'}", "leads to nothing");
    expect_unusable("{'$ref':'#a'}", "leads to nothing");
    expect_unusable("{'$ref':'#/allOf/1','allOf':[{}]}", "leads to nothing");
    expect_unusable("{'$ref':'#/title','title':'a'}", "must be a schema");
    expect_admitted("{'examples':[{'$ref':'https://example.com/a'}]}", "1");
}

TEST(each_of_many_pointers_into_a_long_array_finds_its_element)
{
    g_autofree char *list = repeated("{'list':[", "{'const':@},", 5000, "{}],'prefixItems':[");
    g_autofree char *document = repeated(list, "{'$ref':'#/list/^'},", 5000, "false]}");
    g_autofree char *in_step = repeated("[", "^,", 4999, "null]");
    expect_admitted(document, in_step);
    expect_refused(document, "[1,2,4]", "at '/2': value must be 3");
}

TEST(a_cycle_that_never_descends_is_refused)
{
    expect_unusable("{'$ref':'#'}", "never descends");
    expect_unusable("{'anyOf':[true,{'not':{'$ref':'#'}}]}", "never descends");
    expect_unusable("{'dependentSchemas':{'a':{'if':{'$ref':'#'}}}}", "never descends");
    expect_unusable("{'$defs':{'a':{'$ref':'#/$defs/b'},'b':{'$ref':'#/$defs/a'}}}",
                    "never descends");
    expect_admitted("{'then':{'$ref':'#'},'propertyNames':{'$ref':'#'}}", "{'a':1}");
}

TEST(a_malformed_keyword_is_refused_with_its_place)
{
    static const char *const cases[][2] = {
        {"{'properties':{'a':{'type':'text'}}}", "at '/properties/a/type': 'text' is not one of"},
        {"{'type':[]}", "at '/type'"},
        {"{'type':['null','null']}", "lists 'null' twice"},
        {"{'properties':{'a':1}}", "at '/properties/a': must be a schema"},
        {"{'properties':{},'required':true}", "at '/required': must be an array"},
        {"{'required':['a','b','a']}", "lists 'a' twice"},
        {"{'required':[1]}", "at '/required/0': must be a string"},
        {"{'minLength':-1}", "must be an integer, 0 or more"},
        {"{'maxContains':1.5}", "must be an integer, 0 or more"},
        {"{'multipleOf':0}", "must be more than 0"},
        {"{'allOf':[]}", "at least one schema"},
        {"{'items':[{}]}", "must be an object or a boolean in this draft"},
        {"{'pattern':'('}", "at '/pattern'"},
        {"{'patternProperties':{'(':{}}}", "at '/patternProperties/('"},
        {"{'$id':'a#b'}", "must have no fragment"},
        {"{'$anchor':'1'}", "at '/$anchor'"},
        {"{'$ref':'#/%'}", "begins no escape"},
        {"{'$defs':{'a':{'$anchor':'x'},'b':{'$anchor':'x'}}}", "already names another"},
        {"{'$defs':{'a':{'$id':'x'},'b':{'$id':'x'}}}", "already names another"},
        {"{" DRAFT_4 "'items':true}", "must be a schema"},
        {"{" DRAFT_4 "'required':[]}", "at least one name"},
        {"{" DRAFT_4 "'exclusiveMinimum':true}", "needs minimum"},
        {"{" DRAFT_6 "'exclusiveMinimum':true}", "must be a number"},
        {"{" DRAFT_2019 "'$recursiveRef':'#/a'}", "must be '#'"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        expect_unusable(cases[i][0], cases[i][1]);
}
