/* number.h: exact arithmetic on the text of JSON numbers, of any length. Any thread may call it. */
#pragma once

#include "base/slice.h"

#include <stdint.h>

enum {
    NUMBER_MAX_EXPONENT = 1000,
    NUMBER_SHORT_DIGITS = 18,
};

/* The value is `digits`, read as an integer, times ten to the power `exponent`. */
struct number {
    /* From the first digit that is not 0 to the last, within the text. It may span the point. */
    struct slice digits;
    size_t digit_count;   /* 0 for zero */
    uint64_t significand; /* `digits` as an integer, if there are at most NUMBER_SHORT_DIGITS */
    int64_t exponent;     /* 0 for zero */
    bool is_negative;     /* never for zero */
};

/* `text` must be a number by JSON's grammar, and outlive `number`. Returns false if the exponent,
 * as it is written, is beyond NUMBER_MAX_EXPONENT either way. */
bool number_parse(struct slice text, struct number *number);

/* The same check alone. */
bool number_is_in_range(struct slice text);

static inline bool number_is_integer(const struct number *number)
{
    return number->exponent >= 0;
}

/* For counts. `number` must be an integer, and not negative. Stops at UINT64_MAX. */
uint64_t number_to_count(const struct number *number);

/* Negative, zero or positive, as `left` is below, equal to or above `right`. */
int number_compare(const struct number *left, const struct number *right);

/* Equal for equal values. */
uint64_t number_hash(const struct number *number, uint64_t seed);

/* The steps that any of the above may take on a text of this size. */
static inline uint64_t number_steps(size_t size)
{
    return 1 + size / 16;
}

/* `divisor` must be above zero. Allocates only if the divisor is not short. It can take long, so
 * pay number_multiple_steps first. */
bool number_is_multiple(const struct number *number, const struct number *divisor);

uint64_t number_multiple_steps(const struct number *number, const struct number *divisor);
