#include "unit/schema/compare_fixture.h"

#define DRAFT_4 "'$schema':'http://json-schema.org/draft-04/schema#'"
#define DRAFT_7 "'$schema':'http://json-schema.org/draft-07/schema#'"

static struct error expect_relation(const char *old, const char *new, enum schema_relation expected)
{
    struct schema *current = fixture_compile(old);
    struct schema *next = fixture_compile(new);
    struct error error = {0};
    enum schema_relation relation = schema_compare(current, next, &error);
    schema_unref(current);
    schema_unref(next);
    if (relation != expected)
        fail_msg("%.200s to %.200s gave %d: %s", old, new, relation, error.message);
    EXPECT_EQUAL(error.code, expected == SCHEMA_INCOMPATIBLE ? ERROR_INVALID : ERROR_NONE);
    return error;
}

static void expect_refused(const char *old, const char *new, const char *reason)
{
    struct error error = expect_relation(old, new, SCHEMA_INCOMPATIBLE);
    EXPECT_CONTAINS(error.message, reason);
}

TEST(a_keyword_may_be_relaxed_and_not_tightened_again)
{
    static const char *const steps[][2] = {
        {"{'type':'integer'}", "{'type':['null','number']}"},
        {"{'type':'string'}", "true"},
        {"{'const':10}", "{'enum':[1e1,2]}"},
        {"{'enum':[1,2,3],'const':2}", "{'enum':[2,4]}"},
        {"{'enum':[{'a':[1.0],'b':''},'1']}", "{'enum':['1',1,{'b':'','a':[1]}]}"},
        {"{'minimum':9007199254740993}", "{'minimum':9007199254740992}"},
        {"{'exclusiveMaximum':1}", "{'exclusiveMaximum':1e400}"},
        {"{'maximum':1}", "{}"},
        {"{" DRAFT_4 ",'minimum':1,'exclusiveMinimum':true}", "{" DRAFT_4 ",'minimum':1}"},
        {"{'multipleOf':0.3}", "{'multipleOf':0.1}"},
        {"{'minLength':2}", "{'minLength':1,'minItems':0}"},
        {"{'maxProperties':2}", "{'maxProperties':3}"},
        {"{'pattern':'a','format':'date'}", "{'pattern':'a'}"},
        {"{'uniqueItems':true}", "{'uniqueItems':false}"},
        {"{'required':['a','b']}", "{'required':['b']}"},
        {"{'properties':{'a':{}}}", "{'properties':{'a':{},'b':{'type':'null'}}}"},
        {"{'properties':{'a':{'properties':{'b':{}},'required':['b']}}}",
         "{'properties':{'a':true}}"},
        {"{'additionalProperties':false}", "{'additionalProperties':{'type':'null'}}"},
        {"{'additionalProperties':{'type':'null'}}", "{}"},
        {"{'items':{'type':'integer'}}", "{'items':{'type':'number'}}"},
        {"{'prefixItems':[true],'items':false}", "{}"},
        {"{'anyOf':[{'const':1},{'const':2}]}", "{'anyOf':[{'const':3},{'enum':[1,2]}]}"},
        {"{'allOf':[{'minimum':1},{'maximum':2}]}", "{'allOf':[{'maximum':3}]}"},
        {"{'not':{'const':1},'oneOf':[{}]}", "{'not':{'const':1,'title':'x'}}"},
        {"{'if':{},'then':false,'else':false}", "{'if':{},'else':false}"},
        {"{'patternProperties':{'a':false}}", "{}"},
        {"{'items':{'$ref':'#'},'maxItems':1}", "{'items':{'$ref':'#'},'maxItems':2}"},
        {"{'const':1}", "{'$ref':'#/$defs/a','$defs':{'a':{'enum':[1,2]}}}"},
        {"{'items':{'unevaluatedItems':false},'maxItems':1}",
         "{'items':{'unevaluatedItems':false}}"},
        {"{'$dynamicAnchor':'a','items':{'$dynamicRef':'#a'},'maxItems':1}",
         "{'$dynamicAnchor':'a','items':{'$dynamicRef':'#a'}}"},
        {"{'items':{'$dynamicRef':'#/$defs/a'},'$defs':{'a':{'const':1}}}",
         "{'items':{'$dynamicRef':'#/$defs/a'},'$defs':{'a':{}}}"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        expect_relation(steps[i][0], steps[i][1], SCHEMA_WIDER);
        expect_relation(steps[i][1], steps[i][0], SCHEMA_INCOMPATIBLE);
    }
}

TEST(what_cannot_be_proved_is_refused_with_where_and_why)
{
    static const char *const cases[][3] = {
        {"{'const':7}", "{'minimum':0}",
         "invalid argument: schema incompatible with previous version: schema root: minimum was"},
        {"{'properties':{'a/b':{'type':'null'}}}", "{'properties':{'a/b':{'type':'string'}}}",
         ": at /properties/a~1b: type 'null' is no longer allowed"},
        {"{'properties':{'a\\n':{}}}", "true", "schema root: property 'a\\x0a' was removed"},
        {"{}", "{'required':['a']}", "required property 'a' was added"},
        {"{}", "{" DRAFT_7 "}", "$schema changed"},
        {"{'additionalProperties':{'type':'number'}}",
         "{'additionalProperties':{'type':'number'},'properties':{'a':{'type':'integer'}}}",
         "at /properties/a: type"},
        {"{'patternProperties':{'^a':{}}}",
         "{'patternProperties':{'^a':{}},'properties':{'ab':false}}", "at /properties/ab: "},
        {"{'patternProperties':{'a':{}},'additionalProperties':false}",
         "{'additionalProperties':false}", "patternProperties can be omitted only"},
        {"{'prefixItems':[{}],'items':false}", "{'items':false}", "prefixItems can be omitted"},
        {"{'contains':false,'minContains':0}", "{'contains':false}", "minContains was removed"},
        {"{" DRAFT_7 ",'items':[false]}", "{" DRAFT_7 ",'items':[true]}", "tuple form"},
        {"{'not':{'$ref':'#/$defs/a'},'$defs':{'a':false}}",
         "{'not':{'$ref':'#/$defs/a'},'$defs':{'a':true}}", "not changed"},
        {"{'unevaluatedProperties':false,'allOf':[{'properties':{'a':{}}}]}",
         "{'unevaluatedProperties':false,'allOf':[{}]}", "that is unchanged"},
        {"{'items':{'unevaluatedItems':false,'allOf':[{'$ref':'#/$defs/a'}]},"
         "'$defs':{'a':{'items':{}}}}",
         "{'items':{'unevaluatedItems':false,'allOf':[{'$ref':'#/$defs/a'}]},'$defs':{'a':{}}}",
         "target may have changed"},
        {"{}", "{'$ref':'#a','$defs':{'a':{'$anchor':'a'}}}", "#/... pointer"},
        {"{'type':'null'}", "{'type':'null','$ref':'#/$defs/a','$defs':{'a':{}}}", "siblings"},
        {"{'items':{'$id':'urn:a'," DRAFT_7 ",'dependencies':{}}}",
         "{'items':{'$id':'urn:a'," DRAFT_7 ",'dependencies':{'a':false}}}", "$schema differs"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        expect_refused(cases[i][0], cases[i][1], cases[i][2]);
}

TEST(an_open_object_is_excused_only_for_a_property_that_is_new_and_optional)
{
    static const char *const refused[][3] = {
        {"{'required':['a']}", "{'required':['a'],'properties':{'a':{'type':'null'}}}",
         "schema root: property 'a' is required"},
        {"{'allOf':[{'required':['a']},{}]}",
         "{'allOf':[{'required':['a']},{'properties':{'a':{'type':'null'}}}]}",
         "property 'a' is required"},
        {"{'allOf':[{'properties':{'a':{'type':'null'}}},{'minProperties':1}]}",
         "{'allOf':[{'properties':{'a':{'type':'string'}}},{'minProperties':1}]}",
         "at /allOf/0/properties/a: type 'null' is no longer allowed"},
        {"{'allOf':[{'$ref':'#/$defs/d'}],'$defs':{'d':{'properties':{'a':{'type':'null'}}}}}",
         "{'properties':{'a':{'type':'string'}}}", "at /properties/a: type 'null'"},
    };
    static const char *const accepted[][2] = {
        {"{'required':['a']}", "{'properties':{'a':{'type':'null'}}}"},
        {"{'required':['a']}", "{'required':['a'],'properties':{'a':{'title':'a'}}}"},
        {"{'required':['a'],'additionalProperties':{'type':'null'}}",
         "{'required':['a'],'properties':{'a':{'type':'null'}}}"},
        {"{'allOf':[{'properties':{'a':{'type':'integer'}}},{'required':['a']}]}",
         "{'allOf':[{'required':['a']}],'properties':{'a':{'type':'number'},'b':false}}"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        expect_refused(refused[i][0], refused[i][1], refused[i][2]);
    for (size_t i = 0; i < G_N_ELEMENTS(accepted); i++)
        expect_relation(accepted[i][0], accepted[i][1], SCHEMA_WIDER);
}

TEST(an_example_that_looks_like_a_schema_does_not_freeze_the_document)
{
    expect_relation("{'maximum':1,'examples':[{'$schema':'urn:order','id':'7'}]}", "{'maximum':2}",
                    SCHEMA_WIDER);
    expect_relation("{" DRAFT_7 ",'items':{'$id':'urn:a','maximum':1,"
                    "'$schema':'http://json-schema.org/draft-07/schema'}}",
                    "{" DRAFT_7 "}", SCHEMA_WIDER);
}

TEST(annotations_make_no_new_version_but_their_namesakes_do)
{
    expect_relation("{'maximum':10,'type':'null'}", "{'type':'null','maximum':1e1}", SCHEMA_SAME);
    expect_relation("{'anyOf':[{'title':'a'}],'$defs':{'a':{}},'unevaluatedItems':false}",
                    "{'anyOf':[{}],'$defs':{'a':{'default':1}},'unevaluatedItems':false}",
                    SCHEMA_SAME);
    expect_relation("{'properties':{}}", "{'properties':{'title':{}}}", SCHEMA_WIDER);
    expect_refused("{'const':{'title':1}}", "{'const':{'title':2}}", "const");
    expect_refused("{'$ref':'#/default','default':{}}", "{'$ref':'#/default','default':false}",
                   "admits nothing");
}

TEST(what_has_no_effect_may_change_freely)
{
    expect_relation("{'x':1,'$defs':{'a':{}}}", "{'x':2,'$defs':{'a':false}}", SCHEMA_WIDER);
    expect_relation("{" DRAFT_4 "}", "{" DRAFT_4 ",'const':1}", SCHEMA_WIDER);
}

TEST(what_rested_on_a_failed_assumption_is_not_taken_as_proved)
{
    /* b holds if a does. Within anyOf, a fails only after b was tried, and the failure is excused.
     */
    static const char form[] =
        "{'properties':{'p':{'anyOf':[{'$ref':'#/$defs/a'}%s]},'q':{'$ref':'#/$defs/b'}},"
        "'$defs':{'a':{'items':{'$ref':'#/$defs/b'}%s},'b':{'items':{'$ref':'#/$defs/a'}}}}";
    g_autofree char *old = g_strdup_printf(form, "", "");
    g_autofree char *new = g_strdup_printf(form, ",true", ",'not':{}");
    expect_refused(old, new, "not was added");
}

/* Each level refers to the next one twice, so there are 2 to the power `levels` paths. */
static char *ladder(int levels, int maximum)
{
    GString *text = g_string_new("{'$ref':'#/$defs/0','$defs':{");
    for (int i = 0; i < levels; i++) {
        g_string_append_printf(text,
                               "'%d':{'anyOf':[{'items':{'$ref':'#/$defs/%d'}},"
                               "{'items':{'$ref':'#/$defs/%d'}}]},",
                               i, i + 1, i + 1);
    }
    g_string_append_printf(text, "'%d':{'maximum':%d}}}", levels, maximum);
    return g_string_free(text, false);
}

TEST(the_longest_enums_can_be_compared)
{
    g_autoptr(GString) values = g_string_new("0");
    for (int i = 1; i < 45000; i++)
        g_string_append_printf(values, ",%d", i);
    g_autofree char *fewer = g_strdup_printf("{'enum':[%s]}", values->str);
    g_autofree char *more = g_strdup_printf("{'enum':[null,%s]}", values->str);
    expect_relation(fewer, more, SCHEMA_WIDER);
    expect_refused(more, fewer, "enum leaves out a value");
}

TEST(the_work_of_a_comparison_is_bounded)
{
    g_autofree char *low = ladder(60, 1);
    g_autofree char *high = ladder(60, 2);
    expect_relation(low, high, SCHEMA_WIDER);
    expect_refused(high, low, "too intricate");
}
