/* pattern_syntax.h: reads ECMA-262's regular expressions, and writes them in PCRE2's dialect.
 *
 * The syntax is that of Unicode mode, with three habits from outside it that schemas often have:
 * any punctuation may be escaped, a stray `{`, `}` or `]` stands for itself, and so does a `-`
 * beside a class escape, as in [\w-.]. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* A translation has a callout wherever matching can branch or resume, so that the work from one to
 * the next is a straight run of the pattern, and at most one scan along the text. */
enum pattern_callout {
    PATTERN_CALLOUT_BRANCH,
    PATTERN_CALLOUT_REFERENCE, /* a backreference comes next */
};

struct pattern_translation {
    struct buffer text;
    size_t longest_run;   /* characters that can be tested between callouts, scans apart */
    size_t largest_class; /* its items that PCRE2 tests one by one */
};

/* `translation` starts zeroed, and the caller frees its text whatever the result. */
bool pattern_translate(struct slice source, struct pattern_translation *translation,
                       struct error *error);

/* In linear time. It may be true of a pattern that PCRE2 cannot run. */
bool pattern_is_well_formed(struct slice source);
