#include "schema/pattern.h"

#include "unit/test.h"

#include <glib.h>

enum {
    AMPLE_STEPS = 1000 * 1000,
};

static enum pattern_outcome match(const char *source, const char *text, uint64_t *steps)
{
    struct error error = {0};
    struct pattern *pattern = pattern_compile(slice_of_string(source), &error);
    if (pattern == NULL)
        fail_msg("%s: %s", source, error.message);
    struct pattern_scratch *scratch = pattern_scratch_create();
    enum pattern_outcome outcome = pattern_match(pattern, slice_of_string(text), scratch, steps);
    pattern_scratch_free(scratch);
    pattern_free(pattern);
    return outcome;
}

TEST(patterns_mean_what_they_do_in_ecma_262)
{
    /* A pattern, a text that it matches, and one that it does not. */
    static const char *const cases[][3] = {
        {"b+", "abc", ""},
        {"^abc$", "abc", "abc\n"},
        {"^\\d+$", "42", "৪"},
        {"^\\D\\W$", "৪é", "a_"},
        {"^\\w$", "_", "é"},
        {"a\\b", "aé", "ab"},
        {"^\\s+$", "\v\u00a0\ufeff\u2003\u2029", "\u180e"},
        {"^[\\S]+$", "a\u180e", "\ufeff"},
        {"^[^\\S\\n]$", " ", "\n"},
        {"^.$", "😀", "\u2028"},
        {"^.$", "\f", "\r"},
        {"^\\v\\cJ\\x41[\\b]$", "\v\nA\b", "\n\nA\b"},
        {"^\\u00e9\\u{1F600}\\uD83D\\uDE00{2}$", "é😀😀😀", "é😀😀"},
        {"^[^\\uD800-\\uDFFF]$", "😀", "ab"},
        {"^\\p{Letter}\\P{gc=Nd}\\p{digit}$", "éx৪", "é1৪"},
        {"^\\p{Script=Greek}\\p{LC}\\p{Assigned}$", "παa", "aaa"},
        {"^[^]$", "\n", ""},
        {"^a[]*$|b[]", "a", "b"},
        {"^[[:a:]]$", ":]", "a"},
        {"^[\\w-.]+\\@\\-$", "a-.@-", "a,@-"},
        {"^{a{,2}}$", "{a{,2}}", "{aa}"},
        {"^(?<x>a|b)(c)\\k<x>\\2$", "acac", "acbc"},
        {"^(?:(a)|b)\\1c$", "bc", "ac"},
        {"(?<=a|bc)d(?!e)", "bcd", "ade"},
        {"^(ab){2,3}?$", "ababab", "ab"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        uint64_t steps = AMPLE_STEPS;
        if (match(cases[i][0], cases[i][1], &steps) != PATTERN_MATCH ||
            match(cases[i][0], cases[i][2], &steps) != PATTERN_NO_MATCH)
            fail_msg("%s", cases[i][0]);
    }
}

TEST(a_bad_pattern_is_refused_with_its_cause)
{
    static const char *const cases[][2] = {
        {"(a", "not closed"},
        {"[a", "not closed"},
        {"a)", "closes nothing"},
        {"a++", "nothing to repeat"},
        {"(*ACCEPT)", "nothing to repeat"},
        {"(?i)a", "inline flag"},
        {"(?R)", "no such group"},
        {"\\A", "no such escape"},
        {"\\u{110000}", "no such escape"},
        {"a\\", "backslash"},
        {"[b-a]", "out of order"},
        {"a{2,1}", "out of order"},
        {"(a)\\2", "names no group"},
        {"\\k<x>", "names no group"},
        {"(?<x>a)(?<x>b)", "same name"},
        {"\\p{Nonsense}", "unknown property"},
        {"((ab){999}){999}", "too large"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct error error = {0};
        EXPECT(pattern_compile(slice_of_string(cases[i][0]), &error) == NULL);
        EXPECT_CONTAINS(error.message, cases[i][1]);
    }
}

TEST(backtracking_and_rescanning_both_run_out_of_steps)
{
    static const char *const sources[] = {
        "^(a+)+$", "^(a|a)*$", "a*a*a*[bc]", "(?=a*!)a[bc]", "[ab]{30000}[cd]", "^(a*)\\1*[bc]",
    };
    g_autofree char *text = g_strnfill(100000, 'a');
    text[99999] = '!';
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        uint64_t steps = AMPLE_STEPS;
        if (match(sources[i], text, &steps) != PATTERN_TOO_COSTLY || steps != 0)
            fail_msg("%s", sources[i]);
    }
}

TEST(a_plain_pattern_takes_steps_in_proportion_to_its_text)
{
    static const char *const sources[] = {"^[a-z]*$", "^(?:[a-z]{4})*$", "^(a|b)+$"};
    g_autofree char *text = g_strnfill(100000, 'a');
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        uint64_t steps = AMPLE_STEPS;
        EXPECT_EQUAL(match(sources[i], text, &steps), PATTERN_MATCH);
        assert_in_range(AMPLE_STEPS - steps, 1000, 100000);
    }
}
