/* What sets drafts 4, 6 and 2019-09 apart from 7 and 2020-12. */
#include "validate_fixture.h"

TEST(draft_4_makes_a_bound_exclusive_with_a_flag)
{
    const char *open =
        "{" DRAFT_4 "'minimum':1,'exclusiveMinimum':true,'maximum':3,'exclusiveMaximum':true}";
    expect_admitted(open, "2");
    expect_refused(open, "1", "minimum: got 1, want more than 1");
    expect_refused(open, "3.0", "maximum: got 3.0, want less than 3");
    expect_admitted("{" DRAFT_4 "'minimum':1,'exclusiveMinimum':false}", "1");
    expect_admitted("{" DRAFT_6 "'minimum':1,'exclusiveMinimum':0}", "1");
    expect_refused("{" DRAFT_6 "'exclusiveMinimum':1}", "1", "exclusiveMinimum");
}

TEST(a_keyword_asserts_only_in_the_drafts_that_have_it)
{
    static const char *const drafts[] = {DRAFT_4, DRAFT_6, DRAFT_7, DRAFT_2019, ""};
    static const struct {
        const char *keywords;
        const char *payload;
        const char *refused_in; /* an x for each such draft */
    } cases[] = {
        {"'const':1", "2", "-xxxx"},
        {"'contains':{'type':'null'}", "[1]", "-xxxx"},
        {"'propertyNames':{'maxLength':1}", "{'ab':1}", "-xxxx"},
        {"'if':{},'then':{'type':'null'}", "1", "--xxx"},
        {"'dependencies':{'a':['b']}", "{'a':1}", "xxx--"},
        {"'dependencies':{'a':{'required':['b']}}", "{'a':1}", "xxx--"},
        {"'dependentRequired':{'a':['b']}", "{'a':1}", "---xx"},
        {"'dependentSchemas':{'a':false}", "{'a':1}", "---xx"},
        {"'contains':{},'minContains':2", "[1]", "---xx"},
        {"'contains':{},'maxContains':1", "[1,2]", "---xx"},
        {"'unevaluatedProperties':false", "{'a':1}", "---xx"},
        {"'unevaluatedItems':false", "[1]", "---xx"},
        {"'contains':{},'unevaluatedItems':false", "[1]", "---x-"},
        {"'prefixItems':[false]", "[1]", "----x"},
        {"'definitions':{'a':{}},'$ref':'#/definitions/a','type':'null'", "1", "---xx"},
        {"'definitions':{'a':{'type':'null'}},'$dynamicRef':'#/definitions/a'", "1", "----x"},
        {"'type':'array','items':{'$recursiveRef':'#'}", "[1]", "---x-"},
        {"'format':'ipv4'", "'1.2.3'", "xxxxx"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        for (size_t draft = 0; draft < G_N_ELEMENTS(drafts); draft++) {
            g_autofree char *document = g_strdup_printf("{%s%s}", drafts[draft], cases[i].keywords);
            if (cases[i].refused_in[draft] == 'x')
                expect_refused(document, cases[i].payload, "\n- at '");
            else
                expect_admitted(document, cases[i].payload);
        }
    }
}

TEST(before_2020_an_array_under_items_is_a_tuple)
{
    const char *closed = "{" DRAFT_4 "'items':[{'type':'string'}],'additionalItems':false}";
    expect_admitted(closed, "['a']");
    expect_refused(closed, "[1]", "at '/0': got number, want string");
    expect_refused(closed, "['a',1]", "at '/1'");
    expect_admitted("{" DRAFT_6 "'items':{},'additionalItems':false}", "[1,2]");
    expect_refused("{" DRAFT_2019 "'allOf':[{'items':[true]}],'unevaluatedItems':false}", "[1,2]",
                   "at '/1'");
    expect_admitted(
        "{" DRAFT_2019 "'items':[true],'additionalItems':true,'unevaluatedItems':false}", "[1,2]");
}

TEST(each_draft_names_subschemas_in_its_own_way)
{
    expect_refused("{" DRAFT_4
                   "'definitions':{'a':{'id':'#it','type':'null'}},'items':{'$ref':'#it'}}",
                   "[1]", "want null");
    expect_refused("{" DRAFT_4
                   "'id':'http://example.com/x/','definitions':{'a':{'id':'a.json','type':'null'}},"
                   "'items':{'$ref':'http://example.com/x/a.json'}}",
                   "[1]", "want null");
    expect_refused("{" DRAFT_6 "'definitions':{'a':{'$id':'#it','type':'null'}},'$ref':'#it'}", "1",
                   "want null");
    expect_refused("{" DRAFT_2019 "'$defs':{'a':{'$anchor':'a:b','type':'null'}},'$ref':'#a:b'}",
                   "1", "want null");
    expect_refused("{'unknown':{'a':{'type':'null'}},'$ref':'#/unknown/a'}", "1", "want null");
}

TEST(an_embedded_resource_keeps_its_own_draft)
{
    expect_refused("{'$defs':{'a':{" DRAFT_4
                   "'id':'old','maximum':1,'exclusiveMaximum':true}},'$ref':'old'}",
                   "1", "want less than 1");
}

#define TREE(outer_anchor, inner_anchor)                                                           \
    "{" DRAFT_2019 "'$recursiveAnchor':" outer_anchor ",'$ref':'tree','required':['name'],"        \
    "'$defs':{'tree':{'$id':'tree','$recursiveAnchor':" inner_anchor ","                           \
    "'properties':{'child':{'$recursiveRef':'#'}}}}}"

TEST(a_recursive_reference_goes_outward_only_between_two_anchors)
{
    expect_refused(TREE("true", "true"), "{'name':1,'child':{}}",
                   "at '/child': missing property 'name'");
    expect_admitted(TREE("true", "true"), "{'name':1,'child':{'name':2}}");
    expect_admitted(TREE("true", "false"), "{'name':1,'child':{}}");
    expect_admitted(TREE("false", "true"), "{'name':1,'child':{}}");
}
