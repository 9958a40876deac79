/* pattern.h: ECMA-262 regular expressions, in Unicode mode, run by PCRE2.
 * A compiled pattern never changes, and any thread may use it. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

#include <stdint.h>

struct pattern;

/* `source` is a decoded string, and is not kept. On failure, fills `error` with ERROR_INVALID and
 * the cause alone, for the caller to put the place before, and returns NULL. */
struct pattern *pattern_compile(struct slice source, struct error *error);

/* Accepts NULL. */
void pattern_free(struct pattern *pattern);

/* The memory that it holds, which can be far more than its source: bound the sum for a document. */
size_t pattern_bytes(const struct pattern *pattern);

/* Memory for matching. One thread uses it at a time. */
struct pattern_scratch *pattern_scratch_create(void);

/* Accepts NULL. */
void pattern_scratch_free(struct pattern_scratch *scratch);

enum pattern_outcome {
    PATTERN_MATCH,
    PATTERN_NO_MATCH,
    PATTERN_TOO_COSTLY,
};

/* Looks for the pattern anywhere in `text`, a decoded string, and subtracts the steps taken from
 * `steps`. With PATTERN_TOO_COSTLY, `steps` is 0 if they ran out; if some are left, the match
 * needed too much memory, and more steps would not help. */
enum pattern_outcome pattern_match(const struct pattern *pattern, struct slice text,
                                   struct pattern_scratch *scratch, uint64_t *steps);
