#include "validate_fixture.h"

TEST(a_payload_may_nest_256_levels_and_no_more)
{
    const char *document = "{'anyOf':[{'type':'number'},{'type':'array','items':{'$ref':'#'}}]}";
    g_autofree char *deepest = nested("[", "1", "]", 256);
    g_autofree char *too_deep = nested("[", "1", "]", 257);
    expect_admitted(document, deepest);
    expect_refused(document, too_deep, "payload nests deeper than 256 levels");
}

TEST(an_exponent_beyond_1000_is_refused_wherever_it_stands)
{
    expect_admitted("true", "[1e1000,1e-1000]");
    expect_refused("true", "{'a':1e-1001,'a':1}", "exponent");
}

static char *doubling_schema(const char *start)
{
    return repeated(start, "'d@':{'allOf':[{'$ref':'#/$defs/d^'},{'$ref':'#/$defs/d^'}]},", 60,
                    "'d60':{}}}");
}

TEST(exponential_work_runs_out_of_budget_and_names_its_place)
{
    g_autofree char *document = doubling_schema("{'$ref':'#/$defs/d0','$defs':{");
    expect_refused(document, "1", "budget of steps at '#/$defs/d");
}

TEST(running_out_of_budget_is_never_taken_for_a_failed_branch)
{
    static const char *const starts[] = {
        "{'not':{'$ref':'#/$defs/d0'},'$defs':{",
        "{'if':{'$ref':'#/$defs/d0'},'$defs':{",
        "{'anyOf':[{'$ref':'#/$defs/d0'},true],'$defs':{",
        "{'contains':{'$ref':'#/$defs/d0'},'minContains':0,'maxContains':0,'$defs':{",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
        g_autofree char *document = doubling_schema(starts[i]);
        expect_refused(document, "[1]", "budget of steps");
    }
}

TEST(a_pattern_that_backtracks_is_stopped_and_named)
{
    g_autofree char *text = repeated("'", "a", 60, "!'");
    g_autofree char *object = g_strdup_printf("{%s:1}", text);
    expect_refused("{'not':{'pattern':'^(a|aa)+$'}}", text, "'#/not/pattern'");
    expect_refused("{'patternProperties':{'^(a|aa)+$':true}}", object,
                   "'#/patternProperties/^(a|aa)+$'");
}

TEST(references_cannot_exhaust_the_stack)
{
    g_autofree char *chain = repeated("{'$ref':'#/$defs/d0','$defs':{",
                                      "'d@':{'$ref':'#/$defs/d^'},", 7000, "'d7000':{}}}");
    expect_refused(chain, "1", "too many schemas within one another");
    expect_refused("{'$dynamicAnchor':'a','$dynamicRef':'#a'}", "1",
                   "too many schemas within one another");
}

static uint64_t steps_to_admit(const char *document, const char *payload)
{
    uint64_t allowance = UINT64_MAX;
    struct error error;
    EXPECT_EQUAL(validate_quoted(document, payload, &allowance, &error), SCHEMA_VALID);
    return UINT64_MAX - allowance;
}

TEST(a_large_enum_costs_no_more_steps_than_a_small_one)
{
    g_autofree char *large = repeated("{'enum':[", "'v@',", 20000, "'last']}");
    EXPECT_EQUAL(steps_to_admit(large, "'last'"), steps_to_admit("{'enum':['last']}", "'last'"));
    expect_refused(large, "'other'", "value must be one of [\"v0\",");
}

TEST(unique_items_takes_a_few_steps_for_each_item)
{
    g_autofree char *distinct = repeated("[", "@,'@',[@],{'a':@},", 5000, "null]");
    g_autofree char *with_a_twin = repeated("[", "@,", 20000, "7.0]");
    EXPECT(steps_to_admit("{'uniqueItems':true}", distinct) < UINT64_C(10) * 20000);
    expect_refused("{'uniqueItems':true}", with_a_twin, "items at 7 and 20000 are equal");
}

TEST(a_short_allowance_leaves_the_outcome_open_and_never_changes_it)
{
    const char *document = "{'items':{'not':{'pattern':'b+$'},'maxLength':3}}";
    static const char *const payloads[] = {"['a','aa','aaa']", "['a','ab','aaaa']"};
    for (size_t i = 0; i < G_N_ELEMENTS(payloads); i++) {
        struct error expected = {0};
        enum schema_outcome outcome = validate_quoted(document, payloads[i], NULL, &expected);
        struct error error = {0};
        enum schema_outcome limited = SCHEMA_UNDECIDED;
        uint64_t steps = 0;
        for (; limited == SCHEMA_UNDECIDED; steps++) {
            uint64_t allowance = steps;
            limited = validate_quoted(document, payloads[i], &allowance, &error);
            EXPECT(limited != SCHEMA_UNDECIDED || allowance == 0);
        }
        EXPECT(steps > 10);
        EXPECT_EQUAL(limited, outcome);
        EXPECT_TEXT(slice_of_string(error.message), expected.message);
    }
}
