#include "base/json_scan.h"

#include "base/buffer.h"
#include "unit/test.h"

#include <glib.h>
#include <jansson.h>

/* On the heap and exactly its size, so that a sanitizer sees any read past the end. */
static bool is_valid(struct slice text)
{
    g_autofree char *copy = g_memdup2(text.data, text.size);
    return json_is_valid(slice_of(copy, text.size));
}

static struct json_span span_of(struct slice text)
{
    struct json_scanner scanner = json_scanner_of(text);
    struct json_span span = {0};
    EXPECT(json_scan_value(&scanner, &span));
    return span;
}

TEST(every_kind_of_value_is_valid_json)
{
    static const char *const texts[] = {
        "0",
        "-0",
        "1e400",
        "-1.50E-7",
        "123456789012345678901234567890",
        "true",
        "false",
        "null",
        "\"\"",
        "\"\\ud800\"",
        "\"\\u0000\x7f\"",
        "\"\xf4\x8f\xbf\xbf\"",
        "[]",
        "{}",
        " \t\r\n[ ] \n",
        "[[],{},[{}]]",
        "{\"a\":{\"a\":[1,{}]},\"a\":2}",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        EXPECT(is_valid(slice_of_string(texts[i])));
}

TEST(what_lenient_parsers_allow_is_not_json)
{
    static const char *const texts[] = {
        "",         " ",
        "01",       "+1",
        "1.",       ".5",
        "1e",       "-",
        "0x1",      "NaN",
        "tru",      "True",
        "nulll",    "'a'",
        "\"a",      "\"\t\"",
        "\"\\x\"",  "\"\\u12g4\"",
        "\"\\",     "[1,]",
        "[,1]",     "[1 2]",
        "[}",       "{]",
        "[1}",      "{\"a\"}",
        "{\"a\":}", "{\"a\":1,}",
        "{a:1}",    "{1:1}",
        "1 2",      "{}{}",
        "[]]",      "\xef\xbb\xbf{}",
        "\f1",      "//\n1",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        EXPECT(!is_valid(slice_of_string(texts[i])));
    EXPECT(!is_valid(SLICE("1\0")));
}

TEST(a_string_must_be_valid_utf8_wherever_the_fault_falls_in_a_word)
{
    static const char *const faults[] = {
        "\x80",         "\xc0\xaf",         "\xc3", "\xe0\x9f\xbf",
        "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xff", "\x1f",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        for (int before = 0; before < 18; before++) {
            g_autofree char *bad = g_strdup_printf("\"%*s%s%9s\"", before, "", faults[i], "");
            g_autofree char *good = g_strdup_printf("\"%*s\xe2\x82\xac%9s\"", before, "", "");
            EXPECT(!is_valid(slice_of_string(bad)));
            EXPECT(is_valid(slice_of_string(good)));
        }
    }
}

static bool nests(size_t depth, struct error *error)
{
    struct buffer text = {0};
    memset(buffer_extend(&text, depth), '[', depth);
    memset(buffer_extend(&text, depth), ']', depth);
    struct json_scanner scanner = json_scanner_of(buffer_slice(&text));
    struct json_span value;
    json_scan_value(&scanner, &value);
    bool valid = json_scan_finish(&scanner, error);
    buffer_free(&text);
    return valid;
}

TEST(nesting_stops_at_the_stated_depth)
{
    struct error error;
    EXPECT(nests(JSON_MAX_DEPTH, &error));
    EXPECT(!nests(JSON_MAX_DEPTH + 1, &error));
    EXPECT_CONTAINS(error.message, "deeper than 512 levels (at byte 512)");
}

TEST(a_walk_yields_the_exact_bytes_of_each_value)
{
    struct json_scanner scanner =
        json_scanner_of(SLICE(" {\"list\" : [ {\"n\": 1.0 } , [] ], \"last\":\"\\u0041\"} "));
    struct json_span name = {0};
    struct json_span value = {0};
    EXPECT(json_scan_enter(&scanner, JSON_KIND_OBJECT));
    EXPECT(json_scan_member(&scanner, &name) && json_scan_enter(&scanner, JSON_KIND_ARRAY));
    EXPECT_TEXT(name.text, "\"list\"");
    EXPECT(json_scan_element(&scanner) && json_scan_value(&scanner, &value));
    EXPECT_TEXT(value.text, "{\"n\": 1.0 }");
    EXPECT(json_scan_element(&scanner) && json_scan_enter(&scanner, JSON_KIND_ARRAY));
    EXPECT(!json_scan_element(&scanner));
    EXPECT(!json_scan_element(&scanner));
    EXPECT(json_scan_member(&scanner, &name) && json_scan_value(&scanner, &value));
    EXPECT_EQUAL(value.kind, JSON_KIND_STRING);
    EXPECT_TEXT(value.text, "\"\\u0041\"");
    EXPECT(!json_scan_member(&scanner, &name));
    struct error error;
    EXPECT(json_scan_finish(&scanner, &error));
}

TEST(the_first_failure_is_the_one_reported)
{
    struct json_scanner scanner = json_scanner_of(SLICE("[1 2]"));
    struct json_span value;
    json_scan_enter(&scanner, JSON_KIND_ARRAY);
    EXPECT(json_scan_element(&scanner) && json_scan_value(&scanner, &value));
    EXPECT(!json_scan_element(&scanner));
    EXPECT(!json_scan_value(&scanner, &value) && !json_scan_enter(&scanner, JSON_KIND_OBJECT));
    struct error error;
    EXPECT(!json_scan_finish(&scanner, &error));
    EXPECT_EQUAL(error.code, ERROR_INVALID_JSON);
    assert_string_equal(error.message, "invalid json: expected ',' or ']' (at byte 3)");
}

TEST(a_string_can_be_unescaped_over_itself)
{
    char text[] = "\"a\\n\\\"\\/\\u00e9\\ud83d\\ude00\\ud83dx\\ude00\"";
    EXPECT_TEXT(json_span_string(span_of(slice_of_string(text)), text),
                "a\n\"/\xc3\xa9\xf0\x9f\x98\x80\xef\xbf\xbdx\xef\xbf\xbd");
    EXPECT_TEXT(json_span_string(span_of(SLICE("\"plain\"")), NULL), "plain");
}

TEST(only_whole_numbers_that_fit_are_integers)
{
    int64_t number = 0;
    EXPECT(json_span_integer(span_of(SLICE("-12")), &number) && number == -12);
    EXPECT(json_span_integer(span_of(SLICE("9223372036854775807")), &number) &&
           number == INT64_MAX);
    EXPECT(!json_span_integer(span_of(SLICE("9223372036854775808")), &number));
    EXPECT(!json_span_integer(span_of(SLICE("1.0")), &number));
    EXPECT(!json_span_integer(span_of(SLICE("1e2")), &number));
    EXPECT(!json_span_integer(span_of(SLICE("\"1\"")), &number));
}

#define PICK(random, choices) (choices)[g_rand_int_range(random, 0, G_N_ELEMENTS(choices))]

/* Valid JSON with a few bytes changed, so that about half of what is tried is still valid. */
static void generate(GRand *random, struct buffer *out)
{
    static const char *const seeds[] = {
        "{\"id\":12,\"tags\":[\"a\",\"long enough to span "
        "words\"],\"at\":{\"x\":-0.5e+1,\"y\":null}}",
        "[ [ ], { }, [true, false, [0, 10.25]], {\"k\" : {\"k\":[]}} ]",
        "\"caf\xc3\xa9 \xe2\x82\xac \xf0\x9f\x98\x80 \\n\\t\\\\ \\u00e9 \\ud83d\\ude00 and more "
        "text\"",
        "-10.5E-1",
    };
    static const char bytes[] = "{}[]:,\"\\ \n01-+.eEtu\x01\x7f\x80\xbf\xc3\xe0\xed\xf4";
    out->size = 0;
    buffer_append(out, slice_of_string(PICK(random, seeds)));
    for (int edits = g_rand_int_range(random, 0, 3); edits > 0 && out->size > 0; edits--) {
        size_t at = (size_t)g_rand_int_range(random, 0, (int)out->size);
        int edit = g_rand_int_range(random, 0, 10);
        if (edit == 0)
            out->size = at;
        else if (edit < 4)
            memmove(out->data + at, out->data + at + 1, --out->size - at);
        else
            out->data[at] = bytes[g_rand_int_range(random, 0, sizeof bytes - 1)];
    }
}

/* Jansson also refuses what it cannot represent, which the grammar allows. */
static bool is_beyond_jansson(const json_error_t *problem)
{
    return json_error_code(problem) == json_error_numeric_overflow ||
           strstr(problem->text, "invalid Unicode") != NULL;
}

static bool walks_to_the_end(struct slice text)
{
    struct json_scanner scanner = json_scanner_of(text);
    enum json_kind open[JSON_MAX_DEPTH];
    size_t depth = 0;
    struct json_span span;
    do {
        enum json_kind kind = json_scan_peek(&scanner);
        if (kind != JSON_KIND_ARRAY && kind != JSON_KIND_OBJECT)
            json_scan_value(&scanner, &span);
        else if (json_scan_enter(&scanner, kind))
            open[depth++] = kind;
        while (depth > 0 &&
               !(open[depth - 1] == JSON_KIND_ARRAY ? json_scan_element(&scanner)
                                                    : json_scan_member(&scanner, &span)))
            depth--;
    } while (depth > 0);
    struct error error;
    return json_scan_finish(&scanner, &error);
}

TEST(the_scanner_agrees_with_jansson_on_damaged_documents)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(8259);
    struct buffer text = {0};
    size_t verdicts[2] = {0};
    for (int round = 0; round < 50000; round++) {
        generate(random, &text);
        json_error_t problem;
        json_t *expected =
            json_loadb(text.data, text.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem);
        bool valid = is_valid(buffer_slice(&text));
        EXPECT_EQUAL(walks_to_the_end(buffer_slice(&text)), valid);
        if (valid != (expected != NULL) && (expected != NULL || !is_beyond_jansson(&problem)))
            fail_msg("round %d: %.*s", round, SLICE_FORMAT(buffer_slice(&text)));
        if (json_is_string(expected))
            EXPECT(
                slice_equal(json_span_string(span_of(buffer_slice(&text)), text.data),
                            slice_of(json_string_value(expected), json_string_length(expected))));
        json_decref(expected);
        verdicts[valid]++;
    }
    buffer_free(&text);
    EXPECT(verdicts[false] > 10000 && verdicts[true] > 10000);
}
