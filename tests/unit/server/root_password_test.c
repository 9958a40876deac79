#include "auth/password.h"
#include "server/root_password.h"
#include "store/state_log.h"
#include "unit/test.h"

#include <sys/stat.h>
#include <unistd.h>

static char *make_data_folder(void)
{
    char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *state = g_build_filename(folder, STATE_LOG_PATH, NULL);
    EXPECT(g_file_set_contents(state, "", 0, NULL));
    return folder;
}

static void expect_nothing_left(const char *folder)
{
    g_autofree char *state = g_build_filename(folder, STATE_LOG_PATH, NULL);
    unlink(state);
    EXPECT_EQUAL(rmdir(folder), 0);
}

/* `password` is NULL if no reset should be waiting. */
static void expect_reset(const char *folder, const char *password)
{
    g_autofree char *hash = NULL;
    EXPECT(root_password_take_reset(folder, &hash, &(struct error){0}));
    EXPECT(password == NULL ? hash == NULL : password_matches(slice_of_string(password), hash));
}

TEST(a_reset_waits_until_it_is_cleared_and_one_made_meanwhile_is_not_lost)
{
    g_autofree char *folder = make_data_folder();
    struct error error;
    EXPECT(root_password_request_reset(folder, "first", &error));
    expect_reset(folder, "first");
    expect_reset(folder, "first");
    EXPECT(root_password_request_reset(folder, "second", &error));
    EXPECT(root_password_clear_files(folder, &error));
    expect_reset(folder, "second");
    EXPECT(root_password_clear_files(folder, &error));
    expect_reset(folder, NULL);
    expect_nothing_left(folder);
}

TEST(a_generated_password_is_private_and_the_same_after_a_start_that_died)
{
    g_autofree char *folder = make_data_folder();
    struct error error;
    g_autofree char *first = root_password_keep_generated(folder, &error);
    g_autofree char *second = root_password_keep_generated(folder, &error);
    EXPECT_TEXT(slice_of_string(second), first);

    g_autofree char *path = g_build_filename(folder, ROOT_PASSWORD_FILE, NULL);
    struct stat status;
    EXPECT_EQUAL(stat(path, &status), 0);
    EXPECT_EQUAL(status.st_mode & ALLPERMS, 0600);
    EXPECT(root_password_clear_files(folder, &error));
    expect_nothing_left(folder);
}
