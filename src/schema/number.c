#include "schema/number.h"

#include "base/assert.h"
#include "base/compare.h"

#include <glib.h>
#include <xxhash.h>

/* A long divisor is held in limbs of NUMBER_SHORT_DIGITS digits. Ten times a limb fits in 64 bits.
 */
#define LIMB_BASE UINT64_C(1000000000000000000)

/* `at` is just past the `e`. */
static bool parse_exponent(const char *at, const char *end, int64_t *exponent)
{
    bool is_negative = *at == '-';
    int64_t size = 0;
    for (at += *at == '-' || *at == '+'; at < end; at++) {
        size = size * 10 + (*at - '0');
        if (size > NUMBER_MAX_EXPONENT)
            return false;
    }
    *exponent = is_negative ? -size : size;
    return true;
}

bool number_parse(struct slice text, struct number *number)
{
    *number = (struct number){0};
    const char *end = text.data + text.size;
    const char *first = NULL;
    const char *last = NULL;
    const char *point = NULL;
    uint64_t running = 0; /* wraps for a long number, whose significand is not used */
    uint64_t significand = 0;
    const char *at = text.data + (text.data[0] == '-');
    for (; at < end && *at <= '9'; at++) {
        if (*at == '.') {
            point = at;
            continue;
        }
        running = running * 10 + (uint64_t)(*at - '0');
        if (*at != '0') {
            first = first == NULL ? at : first;
            last = at;
            significand = running;
        }
    }

    int64_t exponent = 0;
    if (at < end && !parse_exponent(at + 1, end, &exponent))
        return false;
    if (first == NULL)
        return true;

    point = point == NULL ? at : point;
    number->digits = slice_of(first, (size_t)(last - first) + 1);
    number->digit_count = number->digits.size - (first < point && point < last);
    number->significand = significand;
    number->exponent = exponent + (point - last) - (last < point);
    number->is_negative = text.data[0] == '-';
    return true;
}

bool number_is_in_range(struct slice text)
{
    const char *end = text.data + text.size;
    const char *at = end;
    while (at > text.data && at[-1] <= '9' && at[-1] != '.')
        at--;
    int64_t exponent;
    return at == text.data || at[-1] == '.' || parse_exponent(at, end, &exponent);
}

static bool is_short(const struct number *number)
{
    return number->digit_count <= NUMBER_SHORT_DIGITS;
}

/* There must be one left. */
static uint64_t take_digit(const char **at)
{
    *at += **at == '.';
    return (uint64_t)(*(*at)++ - '0');
}

uint64_t number_to_count(const struct number *number)
{
    ASSERT(number_is_integer(number) && !number->is_negative);
    const char *at = number->digits.data;
    uint64_t count = 0;
    for (size_t i = 0; i < number->digit_count + (size_t)number->exponent; i++) {
        uint64_t digit = i < number->digit_count ? take_digit(&at) : 0;
        if (count > (UINT64_MAX - digit) / 10)
            return UINT64_MAX;
        count = count * 10 + digit;
    }
    return count;
}

static int sign_of(const struct number *number)
{
    return number->is_negative ? -1 : number->digit_count > 0;
}

static int compare_magnitudes(const struct number *left, const struct number *right)
{
    int64_t left_order = left->exponent + (int64_t)left->digit_count;
    int64_t right_order = right->exponent + (int64_t)right->digit_count;
    if (left_order != right_order)
        return left_order < right_order ? -1 : 1;

    const char *left_at = left->digits.data;
    const char *right_at = right->digits.data;
    for (size_t i = MIN(left->digit_count, right->digit_count); i > 0; i--) {
        int order = compare_numbers(take_digit(&left_at), take_digit(&right_at));
        if (order != 0)
            return order;
    }
    return compare_numbers(left->digit_count, right->digit_count);
}

int number_compare(const struct number *left, const struct number *right)
{
    int sign = sign_of(left);
    return sign != sign_of(right) ? sign - sign_of(right) : sign * compare_magnitudes(left, right);
}

uint64_t number_hash(const struct number *number, uint64_t seed)
{
    uint64_t parts[] = {(uint64_t)number->exponent, number->is_negative, 0};
    const char *at = number->digits.data;
    size_t left = number->digit_count;
    do {
        parts[2] = 0;
        for (size_t i = 0; i < NUMBER_SHORT_DIGITS && left > 0; i++, left--)
            parts[2] = parts[2] * 10 + take_digit(&at);
        seed = XXH3_64bits_withSeed(parts, sizeof parts, seed);
    } while (left > 0);
    return seed;
}

/* The zeros to put after the digits of `number` so that both have one exponent. They bring only
 * factors of 2 and 5, and the divisor has fewer than four of those for each digit. */
static size_t zeros_that_matter(const struct number *number, const struct number *divisor)
{
    int64_t zeros = number->exponent - divisor->exponent;
    return zeros < 0 ? 0 : MIN((size_t)zeros, 4 * divisor->digit_count);
}

static bool short_divides(uint64_t divisor, const struct number *number, size_t zeros)
{
    uint64_t rest = 0;
    if (is_short(number)) {
        rest = number->significand % divisor;
    } else {
        const char *at = number->digits.data;
        for (size_t i = 0; i < number->digit_count; i++)
            rest = (rest * 10 + take_digit(&at)) % divisor;
    }
    for (; zeros > 0 && rest != 0; zeros--)
        rest = rest * 10 % divisor;
    return rest == 0;
}

/* With room for one more digit. The most significant limb is first. */
static size_t limb_count(const struct number *divisor)
{
    return divisor->digit_count / NUMBER_SHORT_DIGITS + 1;
}

static void limbs_push_digit(uint64_t *limbs, size_t count, uint64_t digit)
{
    uint64_t carry = digit;
    for (size_t i = count; i-- > 0;) {
        uint64_t value = limbs[i] * 10 + carry;
        limbs[i] = value % LIMB_BASE;
        carry = value / LIMB_BASE;
    }
}

/* Does nothing, and returns false, if the result would be negative. */
static bool limbs_subtract(uint64_t *limbs, const uint64_t *amount, size_t count)
{
    size_t same = 0;
    while (same < count && limbs[same] == amount[same])
        same++;
    if (same < count && limbs[same] < amount[same])
        return false;

    bool borrows = false;
    for (size_t i = count; i-- > 0;) {
        uint64_t taken = amount[i] + borrows;
        borrows = limbs[i] < taken;
        limbs[i] += (borrows ? LIMB_BASE : 0) - taken;
    }
    return true;
}

static bool long_divides(const struct number *divisor, const struct number *number, size_t zeros)
{
    size_t count = limb_count(divisor);
    g_autofree uint64_t *amount = g_new0(uint64_t, 2 * count);
    const char *at = divisor->digits.data;
    for (size_t i = divisor->digit_count; i-- > 0;) {
        uint64_t *limb = &amount[count - 1 - i / NUMBER_SHORT_DIGITS];
        *limb = *limb * 10 + take_digit(&at);
    }

    uint64_t *rest = amount + count;
    at = number->digits.data;
    for (size_t i = 0; i < number->digit_count + zeros; i++) {
        limbs_push_digit(rest, count, i < number->digit_count ? take_digit(&at) : 0);
        while (limbs_subtract(rest, amount, count))
            continue;
    }

    uint64_t any = 0;
    for (size_t i = 0; i < count; i++)
        any |= rest[i];
    return any == 0;
}

bool number_is_multiple(const struct number *number, const struct number *divisor)
{
    ASSERT(sign_of(divisor) > 0);
    if (number->digit_count == 0)
        return true;
    /* Its last digit is not 0, so no multiple of the divisor reaches that far to the right. */
    if (number->exponent < divisor->exponent)
        return false;
    size_t zeros = zeros_that_matter(number, divisor);
    return is_short(divisor) ? short_divides(divisor->significand, number, zeros)
                             : long_divides(divisor, number, zeros);
}

uint64_t number_multiple_steps(const struct number *number, const struct number *divisor)
{
    uint64_t digits = number->digit_count + zeros_that_matter(number, divisor);
    return is_short(divisor) ? 1 + digits / 4 : (digits + 4) * limb_count(divisor);
}
