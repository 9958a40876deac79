#include "base/error.h"

#include "unit/test.h"

#include <errno.h>

TEST(context_goes_before_the_cause_and_keeps_its_code)
{
    struct error error;
    EXPECT(!error_set(&error, ERROR_BUSY, "slot %d is taken", 3));
    EXPECT(!error_prefix(&error, "saving %s", "state"));
    EXPECT_EQUAL(error.code, ERROR_BUSY);
    assert_string_equal(error.message, "saving state: slot 3 is taken");
}

TEST(a_long_message_is_cut_rather_than_overflowing)
{
    struct error error;
    error_set(&error, ERROR_INVALID, "%*s", (int)sizeof error.message, "");
    error_prefix(&error, "context");
    EXPECT_EQUAL(strlen(error.message), sizeof error.message - 1);
    EXPECT_TEXT(slice_of(error.message, 9), "context: ");
}

TEST(a_full_disk_is_told_apart_from_other_failures)
{
    struct error error;
    error_set_errno(&error, ENOSPC, "writing");
    EXPECT_EQUAL(error.code, ERROR_DISK_FULL);
    assert_string_equal(error.message, "writing: No space left on device");
    error_set_errno(&error, EDQUOT, "writing");
    EXPECT_EQUAL(error.code, ERROR_DISK_FULL);
    error_set_errno(&error, EIO, "writing");
    EXPECT_EQUAL(error.code, ERROR_IO);
}

TEST(every_code_has_a_snake_case_name_of_its_own)
{
    for (enum error_code code = ERROR_NONE; code <= ERROR_NEWER_FORMAT; code++) {
        const char *name = error_code_name(code);
        assert_non_null(name);
        EXPECT_EQUAL(strspn(name, "abcdefghijklmnopqrstuvwxyz_"), strlen(name));
        for (enum error_code other = ERROR_NONE; other < code; other++)
            assert_string_not_equal(name, error_code_name(other));
    }
}
