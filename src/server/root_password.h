/* root_password.h: the files through which whoever holds the data folder learns or resets root's
 * password. Each has mode 0600. Every call blocks, and may come from any thread.
 *
 *   admin-password          the password that a first secured start made up
 *   admin-password.reset    the hash of a new one, waiting for the node
 *   admin-password.taken    the same, while the node applies it; a later reset cannot be lost */
#pragma once

#include "base/error.h"

#define ROOT_PASSWORD_VARIABLE "DRAY_ADMIN_PASSWORD"
#define ROOT_PASSWORD_FILE "admin-password"

/* The caller frees each string that these give, with g_free. On failure, they return NULL. */
char *root_password_generate(struct error *error);

/* The password in ROOT_PASSWORD_FILE, which is made, durably, if it is missing. */
char *root_password_keep_generated(const char *folder, struct error *error);

bool root_password_request_reset(const char *folder, const char *password, struct error *error);

/* Sets `hash` to that of the latest reset, or to NULL if none waits. It goes on waiting until
 * root_password_clear_files. */
bool root_password_take_reset(const char *folder, char **hash, struct error *error);

/* Removes the reset that was taken, and the generated password, which is no longer root's. */
bool root_password_clear_files(const char *folder, struct error *error);
