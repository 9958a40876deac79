/* password.h: passwords as scrypt hashes, in a text that names its own costs and salt.
 * Any thread may call these. They take tens of milliseconds, so keep them off the loop. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* Fails with ERROR_INVALID, in words that never quote it. This one is quick. */
bool password_check_form(struct slice password, const char *field, struct error *error);

/* The caller frees the result with g_free. On failure, fills `error` and returns NULL. */
char *password_hash(struct slice password, struct error *error);

/* It compares in constant time. */
bool password_matches(struct slice password, const char *hash);
