#include "queue/key_filter.h"
#include "unit/test.h"

#include <glib.h>

static bool matches(const char *filter, const char *key)
{
    return key_filter_matches(slice_of_string(filter), slice_of_string(key));
}

static void expect_refusal(struct slice filter, const char *cause)
{
    struct error error = {0};
    EXPECT(!key_filter_check(filter, &error));
    EXPECT_EQUAL(error.code, ERROR_INVALID);
    EXPECT_CONTAINS(error.message, "filter");
    EXPECT_CONTAINS(error.message, cause);
}

TEST(a_star_is_one_token_and_a_tail_is_one_or_more)
{
    EXPECT(matches("orders.*.paid", "orders.17.paid"));
    EXPECT(!matches("orders.*.paid", "orders.paid"));
    EXPECT(!matches("orders.*.paid", "orders.eu.17.paid"));
    EXPECT(!matches("orders.*.paid", "orders.17.paid.late"));
    EXPECT(matches("orders.>", "orders.17"));
    EXPECT(matches("orders.>", "orders.eu.17"));
    EXPECT(!matches("orders.>", "orders"));
    EXPECT(!matches("orders", "orders2"));
    EXPECT(!matches("orders", "orders."));
}

TEST(only_the_empty_filter_matches_a_message_with_no_key)
{
    EXPECT(key_filter_matches((struct slice){0}, (struct slice){0}));
    EXPECT(matches("", "orders"));
    EXPECT(!key_filter_matches(SLICE("*"), (struct slice){0}));
    EXPECT(!key_filter_matches(SLICE(">"), (struct slice){0}));
}

TEST(a_key_is_bytes_and_its_wildcards_mean_nothing)
{
    EXPECT(!matches("orders.17", "orders.*"));
    EXPECT(!matches("orders.17", "orders.>"));
    EXPECT(key_filter_matches(SLICE("a.*.c"), SLICE("a.\0\xff.c")));
    EXPECT(!key_filter_matches(SLICE("a"), SLICE("a\0")));
}

TEST(a_malformed_filter_is_refused_with_its_cause)
{
    expect_refusal(SLICE("."), "empty token");
    expect_refusal(SLICE(".a"), "empty token");
    expect_refusal(SLICE("a."), "empty token");
    expect_refusal(SLICE("a..b"), "empty token");
    expect_refusal(SLICE("a.>.b"), "last token");
    expect_refusal(SLICE("a*"), "inside a token");
    expect_refusal(SLICE("a.>>"), "inside a token");
    expect_refusal(SLICE("a\0b"), "NUL");
    expect_refusal(SLICE("caf\xe9"), "UTF-8");

    struct error error;
    g_autofree char *text = g_strnfill(KEY_FILTER_MAX_BYTES + 1, 'a');
    expect_refusal(slice_of_string(text), "256");
    EXPECT(key_filter_check(slice_of(text, KEY_FILTER_MAX_BYTES), &error));
    EXPECT(key_filter_check(SLICE("caf\xc3\xa9.*.>"), &error));
    EXPECT(key_filter_check((struct slice){0}, &error));
}

/* Every text over an alphabet has a number: its digits, with no zero. */
static void spell(char *text, const char *alphabet, size_t number)
{
    for (; number > 0; number = (number - 1) / strlen(alphabet))
        *text++ = alphabet[(number - 1) % strlen(alphabet)];
    *text = '\0';
}

static GRegex *regex_of(const char *filter)
{
    g_autoptr(GString) pattern = g_string_new(filter);
    g_string_replace(pattern, ".", "\\.", 0);
    g_string_replace(pattern, "*", "[^.]*", 0);
    g_string_replace(pattern, ">", ".*", 0);
    g_autofree char *whole = g_strdup_printf("^(?=.)%s$", pattern->str);
    return g_regex_new(whole, 0, 0, NULL);
}

TEST(every_short_filter_agrees_with_a_regular_expression)
{
    g_autoptr(GRegex) grammar = g_regex_new("^((a+|\\*)\\.)*(a+|\\*|>)$", 0, 0, NULL);
    char filter[8];
    char key[8];
    for (size_t i = 1; i < 1365; i++) { /* up to 5 characters */
        spell(filter, "a.*>", i);
        struct error error;
        bool is_valid = key_filter_check(slice_of_string(filter), &error);
        EXPECT_EQUAL(is_valid, g_regex_match(grammar, filter, 0, NULL));
        g_autoptr(GRegex) regex = is_valid ? regex_of(filter) : NULL;
        for (size_t j = 0; is_valid && j < 1093; j++) { /* up to 6 */
            spell(key, "ab.", j);
            EXPECT_EQUAL(matches(filter, key), g_regex_match(regex, key, 0, NULL));
        }
    }
}
