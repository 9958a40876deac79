/* test.h: cmocka tests that register themselves. A test's name is the promise that it checks. */
#pragma once

#include "base/slice.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

void test_register(const char *name, CMUnitTestFunction function);

#define TEST(name)                                                                                 \
    static void name(void **state);                                                                \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        test_register(#name, name);                                                                \
    }                                                                                              \
    static void name(__attribute__((unused)) void **state)

#define EXPECT(condition) assert_true(condition)
#define EXPECT_EQUAL(actual, expected) assert_int_equal(actual, expected)
#define EXPECT_TEXT(actual, expected) test_expect_text(actual, expected, __FILE__, __LINE__)
#define EXPECT_CONTAINS(text, part) test_expect_contains(text, part, __FILE__, __LINE__)

void test_expect_text(struct slice actual, const char *expected, const char *file, int line);
void test_expect_contains(const char *text, const char *part, const char *file, int line);
