#include "server/root_password.h"

#include "auth/password.h"
#include "store/state_log.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define RESET_FILE ROOT_PASSWORD_FILE ".reset"
#define TAKEN_FILE ROOT_PASSWORD_FILE ".taken"

enum {
    GENERATED_BYTES = 16,
    MAX_LINE_BYTES = 512,
};

static bool sync_folder(const char *folder, struct error *error)
{
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool synced = (descriptor >= 0 && fsync(descriptor) == 0) ||
                  error_set_errno(error, errno, "syncing %s", folder);
    if (descriptor >= 0)
        close(descriptor);
    return synced;
}

/* Or a file that was written under sudo would be closed to the node. */
static bool give_to_owner_of(const char *folder, int descriptor)
{
    struct stat status;
    return geteuid() != 0 ||
           (stat(folder, &status) == 0 && fchown(descriptor, status.st_uid, status.st_gid) == 0);
}

static bool write_line(const char *folder, const char *name, const char *line, struct error *error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *draft = g_strconcat(path, ".XXXXXX", NULL);
    int descriptor = mkostemp(draft, O_CLOEXEC);
    if (descriptor < 0)
        return error_set_errno(error, errno, "writing %s", path);
    bool written = (give_to_owner_of(folder, descriptor) && dprintf(descriptor, "%s\n", line) > 0 &&
                    fsync(descriptor) == 0 && rename(draft, path) == 0) ||
                   error_set_errno(error, errno, "writing %s", path);
    close(descriptor);
    if (!written)
        unlink(draft);
    return written && sync_folder(folder, error);
}

/* Sets `line` to NULL if there is no such file. */
static bool read_line(const char *folder, const char *name, char **line, struct error *error)
{
    *line = NULL;
    g_autofree char *path = g_build_filename(folder, name, NULL);
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return errno == ENOENT || error_set_errno(error, errno, "opening %s", path);
    char room[MAX_LINE_BYTES];
    size_t size = fgets(room, sizeof room, file) != NULL ? strcspn(room, "\r\n") : 0;
    fclose(file);
    if (size == 0)
        return error_set(error, ERROR_CORRUPT, "%s is empty or unreadable: remove it", path);
    *line = g_strndup(room, size);
    return true;
}

char *root_password_generate(struct error *error)
{
    unsigned char bytes[GENERATED_BYTES];
    if (RAND_priv_bytes(bytes, sizeof bytes) != 1) {
        error_set(error, ERROR_IO, "the system gives no random bytes for a password");
        return NULL;
    }
    GString *password = g_string_new(NULL);
    for (size_t i = 0; i < sizeof bytes; i++)
        g_string_append_printf(password, "%02x", bytes[i]);
    return g_string_free(password, false);
}

/* An earlier start may have proposed root with the file's password just before it died. */
char *root_password_keep_generated(const char *folder, struct error *error)
{
    g_autofree char *password = NULL;
    if (!read_line(folder, ROOT_PASSWORD_FILE, &password, error))
        return NULL;
    if (password == NULL)
        password = root_password_generate(error);
    if (password == NULL || !write_line(folder, ROOT_PASSWORD_FILE, password, error))
        return NULL;
    return g_steal_pointer(&password);
}

static bool check_is_data_folder(const char *folder, struct error *error)
{
    g_autofree char *path = g_build_filename(folder, STATE_LOG_PATH, NULL);
    if (access(path, F_OK) == 0)
        return true;
    if (errno != ENOENT && errno != ENOTDIR)
        return error_set_errno(error, errno, "looking into %s", folder);
    return error_set(error, ERROR_INVALID,
                     "%s is not a Dray data folder: give the node's own with --data-dir", folder);
}

bool root_password_request_reset(const char *folder, const char *password, struct error *error)
{
    if (!check_is_data_folder(folder, error) ||
        !password_check_form(slice_of_string(password), "password", error))
        return false;
    g_autofree char *hash = password_hash(slice_of_string(password), error);
    return hash != NULL && write_line(folder, RESET_FILE, hash, error);
}

bool root_password_take_reset(const char *folder, char **hash, struct error *error)
{
    g_autofree char *waiting = g_build_filename(folder, RESET_FILE, NULL);
    g_autofree char *taken = g_build_filename(folder, TAKEN_FILE, NULL);
    if (access(waiting, F_OK) == 0 && rename(waiting, taken) != 0)
        return error_set_errno(error, errno, "renaming %s", waiting);
    return read_line(folder, TAKEN_FILE, hash, error);
}

static bool remove_file(const char *folder, const char *name, struct error *error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return unlink(path) == 0 || errno == ENOENT ||
           error_set_errno(error, errno, "removing %s", path);
}

bool root_password_clear_files(const char *folder, struct error *error)
{
    return remove_file(folder, TAKEN_FILE, error) &&
           remove_file(folder, ROOT_PASSWORD_FILE, error) && sync_folder(folder, error);
}
