/* PCRE2's match limit leaves out the characters that a repeat scans, and does not tell how much of
 * it was used. So it is only a backstop, and steps are counted in the translation's callouts. */
#include "schema/pattern.h"

#include "base/assert.h"
#include "base/units.h"
#include "schema/pattern_syntax.h"

#include <glib.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define BACKTRACK_FIRST_BYTES (32 * KIB)
#define BACKTRACK_MAX_BYTES (32 * MIB)

enum {
    MATCH_LIMIT = 100 * 1000 * 1000,
    /* Work is counted in tests of one character against a simple class. */
    TESTS_PER_STEP = 32,
    TESTS_PER_CALLOUT = 8,
    CLASS_ITEMS_PER_TEST = 4,
};

struct pattern {
    pcre2_code *code;
    bool is_machine_code;
    uint64_t tests_per_character;
    uint64_t tests_per_callout;
};

struct pattern_scratch {
    pcre2_match_context *context;
    pcre2_match_data *data;
    pcre2_jit_stack *stack;

    /* Of the match under way. */
    const struct pattern *pattern;
    size_t position;
    uint64_t tests;
    uint64_t max_tests;
};

static pcre2_code *compile_translation(struct slice text, struct error *error)
{
    pcre2_compile_context *context = pcre2_compile_context_create(NULL);
    ASSERT(context != NULL);
    pcre2_set_compile_extra_options(context, PCRE2_EXTRA_ALLOW_SURROGATE_ESCAPES);
    int problem = 0;
    size_t offset = 0;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)text.data, text.size, PCRE2_UTF | PCRE2_MATCH_UNSET_BACKREF,
                      &problem, &offset, context);
    pcre2_compile_context_free(context);
    if (code == NULL) {
        PCRE2_UCHAR message[256];
        pcre2_get_error_message(problem, message, sizeof message);
        error_set(error, ERROR_INVALID, "PCRE2 cannot run it: %s", (const char *)message);
    }
    return code;
}

static uint64_t count_of(const pcre2_code *code, uint32_t what)
{
    uint32_t count = 0;
    pcre2_pattern_info(code, what, &count);
    return count;
}

struct pattern *pattern_compile(struct slice source, struct error *error)
{
    struct pattern_translation translation = {0};
    pcre2_code *code = NULL;
    if (pattern_translate(source, &translation, error))
        code = compile_translation(buffer_slice(&translation.text), error);
    buffer_free(&translation.text);
    if (code == NULL)
        return NULL;

    struct pattern *pattern = g_new(struct pattern, 1);
    pattern->code = code;
    pattern->is_machine_code = pcre2_jit_compile(code, PCRE2_JIT_COMPLETE) == 0;
    pattern->tests_per_character = 1 + translation.largest_class / CLASS_ITEMS_PER_TEST;
    pattern->tests_per_callout =
        TESTS_PER_CALLOUT + translation.longest_run * pattern->tests_per_character +
        count_of(code, PCRE2_INFO_MAXLOOKBEHIND) + 2 * count_of(code, PCRE2_INFO_CAPTURECOUNT);
    return pattern;
}

void pattern_free(struct pattern *pattern)
{
    if (pattern != NULL)
        pcre2_code_free(pattern->code);
    g_free(pattern);
}

size_t pattern_bytes(const struct pattern *pattern)
{
    size_t code_bytes = 0;
    size_t machine_bytes = 0;
    pcre2_pattern_info(pattern->code, PCRE2_INFO_SIZE, &code_bytes);
    pcre2_pattern_info(pattern->code, PCRE2_INFO_JITSIZE, &machine_bytes);
    return sizeof *pattern + code_bytes + machine_bytes;
}

static size_t longest_capture(const pcre2_callout_block *block)
{
    size_t longest = 0;
    for (size_t i = 1; i < block->capture_top; i++) {
        const size_t *bounds = &block->offset_vector[2 * i];
        if (bounds[0] < bounds[1] && bounds[1] != PCRE2_UNSET)
            longest = MAX(longest, bounds[1] - bounds[0]);
    }
    return longest;
}

static int count_work(pcre2_callout_block *block, void *context)
{
    struct pattern_scratch *scratch = context;
    const struct pattern *pattern = scratch->pattern;
    size_t position = block->current_position;
    if (position > scratch->position)
        scratch->tests += (position - scratch->position) * pattern->tests_per_character;
    scratch->position = position;
    scratch->tests += pattern->tests_per_callout;
    if (block->callout_number == PATTERN_CALLOUT_REFERENCE)
        scratch->tests += longest_capture(block);
    return scratch->tests > scratch->max_tests ? PCRE2_ERROR_CALLOUT : 0;
}

struct pattern_scratch *pattern_scratch_create(void)
{
    struct pattern_scratch *scratch = g_new0(struct pattern_scratch, 1);
    scratch->context = pcre2_match_context_create(NULL);
    scratch->data = pcre2_match_data_create(1, NULL);
    ASSERT(scratch->context != NULL && scratch->data != NULL);
    scratch->stack = pcre2_jit_stack_create(BACKTRACK_FIRST_BYTES, BACKTRACK_MAX_BYTES, NULL);
    pcre2_jit_stack_assign(scratch->context, NULL, scratch->stack);
    pcre2_set_heap_limit(scratch->context, BACKTRACK_MAX_BYTES / KIB);
    pcre2_set_match_limit(scratch->context, MATCH_LIMIT);
    pcre2_set_callout(scratch->context, count_work, scratch);
    return scratch;
}

void pattern_scratch_free(struct pattern_scratch *scratch)
{
    if (scratch == NULL)
        return;
    pcre2_jit_stack_free(scratch->stack);
    pcre2_match_data_free(scratch->data);
    pcre2_match_context_free(scratch->context);
    g_free(scratch);
}

enum pattern_outcome pattern_match(const struct pattern *pattern, struct slice text,
                                   struct pattern_scratch *scratch, uint64_t *steps)
{
    scratch->pattern = pattern;
    scratch->position = 0;
    scratch->max_tests = MIN(*steps, UINT64_MAX / 2 / TESTS_PER_STEP) * TESTS_PER_STEP;
    /* No callout can stop a scan, so one of the whole text is paid for ahead. */
    scratch->tests = TESTS_PER_STEP + text.size * pattern->tests_per_character;

    int result = PCRE2_ERROR_CALLOUT;
    if (scratch->tests <= scratch->max_tests)
        result = (pattern->is_machine_code ? pcre2_jit_match : pcre2_match)(
            pattern->code, (PCRE2_SPTR)(text.size > 0 ? text.data : ""), text.size, 0,
            PCRE2_NO_UTF_CHECK, scratch->data, scratch->context);
    if (result == PCRE2_ERROR_CALLOUT) {
        *steps = 0;
        return PATTERN_TOO_COSTLY;
    }
    *steps -= scratch->tests / TESTS_PER_STEP;
    if (result == PCRE2_ERROR_NOMATCH)
        return PATTERN_NO_MATCH;
    return result >= 0 ? PATTERN_MATCH : PATTERN_TOO_COSTLY;
}
