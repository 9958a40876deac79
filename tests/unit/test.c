#include "unit/test.h"

enum {
    MAX_TESTS = 512,
};

static struct CMUnitTest tests[MAX_TESTS];
static size_t test_count;

void test_register(const char *name, CMUnitTestFunction function)
{
    assert_true(test_count < MAX_TESTS);
    tests[test_count++] = (struct CMUnitTest){.name = name, .test_func = function};
}

void test_expect_text(struct slice actual, const char *expected, const char *file, int line)
{
    if (slice_equal(actual, slice_of_string(expected)))
        return;
    print_error("\"%.*s\" is not \"%s\"\n", SLICE_FORMAT(actual), expected);
    _fail(file, line);
}

void test_expect_contains(const char *text, const char *part, const char *file, int line)
{
    if (strstr(text, part) != NULL)
        return;
    print_error("\"%s\" lacks \"%s\"\n", text, part);
    _fail(file, line);
}

/* An argument selects tests by name, with * as a wildcard. */
int main(int count, char **arguments)
{
    if (count > 1)
        cmocka_set_test_filter(arguments[1]);
    return _cmocka_run_group_tests(arguments[0], tests, test_count, NULL, NULL) == 0 ? 0 : 1;
}
