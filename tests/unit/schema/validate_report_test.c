#include "validate_fixture.h"

#define HEADING "invalid argument: schema: jsonschema validation failed with 'jobs'"

TEST(a_report_has_a_line_for_each_violation)
{
    struct error error;
    validate_quoted(
        "{'properties':{'tries':{'type':'integer'},'a/~':{'items':{'type':['null','string']}}},"
        "'required':['id','tries'],'additionalProperties':false}",
        "{'tries':'3','a/~':[null,[]],'extra':1}", NULL, &error);
    EXPECT_TEXT(slice_of_string(error.message),
                HEADING "\n- at '/tries': got string, want integer"
                        "\n- at '/a~1~0/1': got array, want null or string"
                        "\n- at '': additional properties 'extra' not allowed"
                        "\n- at '': missing property 'id'");
}

TEST(a_failed_choice_says_what_each_branch_wanted)
{
    expect_refused("{'anyOf':[{'type':'null'},{'minimum':2}]}", "1",
                   "\n- at '': matches no branch of anyOf\n  - at '': got number, want null"
                   "\n  - at '': minimum: got 1, want at least 2");
}

TEST(a_report_stops_at_its_cap_and_leaves_room_for_a_prefix)
{
    g_autofree char *payload = repeated("[", "1,", 50000, "1]");
    struct error error;
    uint64_t allowance = 60000;
    EXPECT_EQUAL(validate_quoted("{'items':{'type':'null'}}", payload, &allowance, &error),
                 SCHEMA_INVALID);
    EXPECT_CONTAINS(error.message, "\n- at '/30': got number, want null\n");
    EXPECT(g_str_has_suffix(error.message, "want null\n- the full report would be too large"));
    EXPECT(strlen(error.message) < sizeof error.message - 32);
}

TEST(a_name_in_a_report_is_short_and_cannot_forge_a_line)
{
    const char *document = "{'additionalProperties':{'type':'null'}}";
    expect_refused(document, "{'a\\n\\u0000':1}", "at '/a\\x0a\\x00': got number");
    g_autofree char *payload = repeated("{'", "\xc3\xa9", 5000, "':1}");
    expect_refused(document, payload, "\xc3\xa9...': got number");
    expect_refused("{'additionalProperties':false}", payload, "\xc3\xa9...' not allowed");
}

TEST(a_payload_must_be_exactly_one_json_value)
{
    expect_refused("true", "", "the payload is empty");
    expect_refused("true", "\xef\xbb\xbf{}", "byte-order mark");
    expect_refused("true", "{} {}", "more follows the first value");
    expect_refused("true", "['\t']", "control character");
    expect_refused("true", "{'a':'\xff'}", "not valid UTF-8");
    expect_refused("true", "[1,]", "expected a value");
    expect_refused("true", "{'a':[", "ends too soon");
    expect_admitted("true", " null\r\n");
}

TEST(names_that_differ_in_any_one_byte_are_told_apart)
{
    for (gsize size = 1; size <= 20; size++) {
        g_autofree char *name = g_strnfill(size, 'a');
        g_autofree char *document = g_strdup_printf("{'properties':{'%s':{'type':'null'}}}", name);
        g_autofree char *repeat = g_strdup_printf("{'%s':1,'%s':null}", name, name);
        expect_admitted(document, repeat);
        for (gsize place = 0; place < size; place++) {
            g_autofree char *other = g_strdup(name);
            other[place] = 'b';
            g_autofree char *good = g_strdup_printf("{'%s':1,'%s':null}", other, name);
            g_autofree char *bad = g_strdup_printf("{'%s':1,'%s':null}", name, other);
            expect_admitted(document, good);
            expect_refused(document, bad, "want null");
        }
    }
}

TEST(of_duplicate_keys_the_last_counts)
{
    const char *document = "{'properties':{'a':{'type':'null'}},'maxProperties':2}";
    expect_admitted(document, "{'a':[1],'b':1,'a':2,'\\u0061':null}");
    expect_refused(document, "{'a':null,'b':1,'a':[]}", "at '/a': got array");
    g_autofree char *large = repeated("{", "'a':@,'b':{'c':1},", 100, "'a':null}");
    expect_admitted(document, large);
    expect_admitted("{'const':{'b':{'c':1},'a':null}}", large);
    expect_refused("{'required':['a','b']}", "{'a':1,'a':1}", "missing property 'b'");
    expect_admitted("{'type':'string','type':'null'}", "null");
}

TEST(numbers_are_exact_and_lengths_count_code_points)
{
    expect_refused("{'multipleOf':2}", "9007199254740993", "multipleOf");
    expect_admitted("{'items':{'type':'integer'}}", "[1.0,1e2,1e400]");
    expect_refused("{'uniqueItems':true}", "[{'a':10,'b':1},0,{'b':1,'a':1e1}]",
                   "0 and 2 are equal");
    expect_admitted("{'minLength':2,'maxLength':2}", "'\\ud83d\\ude00\xc3\xa9'");
    expect_refused("{'minLength':2}", "'\\ud83d\\ude00'", "minLength: got 1, want 2");
}
