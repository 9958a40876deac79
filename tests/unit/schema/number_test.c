#include "schema/number.h"

#include "unit/test.h"

#include <glib.h>

static struct number parsed(const char *text)
{
    struct number number;
    EXPECT(number_parse(slice_of_string(text), &number));
    return number;
}

static bool is_multiple(const char *text, const char *divisor_text)
{
    struct number number = parsed(text);
    struct number divisor = parsed(divisor_text);
    return number_is_multiple(&number, &divisor);
}

TEST(numbers_are_ordered_and_hashed_by_value_however_they_are_written)
{
    static const char *const ascending[][3] = {
        {"-1e400", "-10e399", "-0.1E+401"},
        {"-10.5", "-105e-1", "-10.500"},
        {"0", "-0.0", "0e-1000"},
        {"1e-400", "0.1e-399", "100e-402"},
        {"0.1", "1e-1", "0.10"},
        {"10", "1e1", "10.0"},
        {"10.5", "105e-1", "1.05e1"},
        {"9007199254740992", "9007199254740992.0", "9.007199254740992e15"},
        {"9007199254740993", "9007199254740993.0", "90071992547409930e-1"},
        {"1234567890123456789012", "1.234567890123456789012e21", "12345678901234567890.120e2"},
        {"1234567890123456789013", "1.234567890123456789013e21", "1234567890123456789013.0"},
    };
    size_t count = G_N_ELEMENTS(ascending) * 3;
    for (size_t i = 0; i < count * count; i++) {
        size_t left_row = i / count / 3;
        size_t right_row = i % count / 3;
        struct number left = parsed(ascending[left_row][i / count % 3]);
        struct number right = parsed(ascending[right_row][i % 3]);
        EXPECT_EQUAL(number_compare(&left, &right) < 0, left_row < right_row);
        EXPECT_EQUAL(number_compare(&left, &right) == 0, left_row == right_row);
        EXPECT_EQUAL(number_hash(&left, 7) == number_hash(&right, 7), left_row == right_row);
    }
}

TEST(an_integer_is_a_value_with_no_fraction)
{
    static const char *const numbers[] = {"1.0", "1.5", "1e2", "1e-2", "150e-1", "150e-2", "0e-9"};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct number number = parsed(numbers[i]);
        EXPECT_EQUAL(number_is_integer(&number), i % 2 == 0);
    }
}

TEST(an_exponent_beyond_a_thousand_is_out_of_range)
{
    EXPECT(number_is_in_range(SLICE("1e1000")));
    EXPECT(number_is_in_range(SLICE("1E-000000000000000000000001000")));
    EXPECT(number_is_in_range(SLICE("-1001")));
    EXPECT(number_is_in_range(SLICE("0.1001")));
    EXPECT(!number_is_in_range(SLICE("-1.5E+1001")));
    EXPECT(!number_is_in_range(SLICE("1e1001")));
    EXPECT(!number_is_in_range(SLICE("0e-1001")));
    EXPECT(!number_is_in_range(SLICE("1e18446744073709551617")));
}

TEST(a_count_stops_at_the_largest_one)
{
    struct number numbers[] = {parsed("1.20e2"), parsed("18446744073709551614"), parsed("1e400")};
    EXPECT_EQUAL(number_to_count(&numbers[0]), 120);
    EXPECT_EQUAL(number_to_count(&numbers[1]), UINT64_MAX - 1);
    EXPECT_EQUAL(number_to_count(&numbers[2]), UINT64_MAX);
}

TEST(multiples_are_exact)
{
    EXPECT(!is_multiple("9007199254740993", "2"));
    EXPECT(is_multiple("19.99", "0.01"));
    EXPECT(!is_multiple("19.999", "0.01"));
    EXPECT(is_multiple("-0", "1e9"));
    EXPECT(is_multiple("1e1000", "8192e-1000"));
    EXPECT(!is_multiple("1e1000", "3"));
    /* The divisor is 2 to the power 100. */
    EXPECT(is_multiple("1e100", "1267650600228229401496703205376"));
    EXPECT(!is_multiple("1e99", "1267650600228229401496703205376"));
}

TEST(a_block_of_digits_divides_its_own_repetitions_at_any_length)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GString) block = g_string_new("7");
    while (block->len < 80) {
        g_string_append_c(block, (char)g_rand_int_range(random, '0', '9'));
        g_autofree char *thrice = g_strconcat(block->str, block->str, block->str, NULL);
        EXPECT(is_multiple(thrice, block->str));
        thrice[3 * block->len - 1]++;
        EXPECT(!is_multiple(thrice, block->str));
    }
}

TEST(a_number_of_a_million_digits_is_exact_and_pays_for_its_length)
{
    g_autofree char *ones = g_strnfill(1000000, '1');
    EXPECT(is_multiple(ones, "11"));
    EXPECT(!is_multiple(ones, "3"));
    struct number number = parsed(ones);
    struct number divisor = parsed(ones + 900000);
    EXPECT(number_multiple_steps(&number, &divisor) > UINT64_C(1000000000));
}
