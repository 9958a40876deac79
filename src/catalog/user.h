/* user.h: a user as the catalog knows it, and the rules for names and grants. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

#include <jansson.h>
#include <stdint.h>

#define ROOT_USER_NAME "admin"

enum {
    USER_MAX_NAME_BYTES = 64,
    USER_MAX_PASSWORD_BYTES = 72,
};

enum grant_action {
    GRANT_PRODUCE,
    GRANT_CONSUME,
    GRANT_CREATE,
    GRANT_ADMIN,
};

/* Immutable and reference-counted; NULL is none. */
struct grants;

/* Reads a client's list, or a stored one. False with ERROR_INVALID or ERROR_INVALID_JSON. */
bool grants_read(const json_t *list, struct grants **grants, struct error *error);

/* As it was given. */
json_t *grants_write(const struct grants *grants);

/* These two accept NULL. */
struct grants *grants_ref(struct grants *grants);
void grants_unref(struct grants *grants);

struct catalog_user {
    uint64_t id; /* the catalog's revision at its creation, so a namesake has another */
    char *name;
    char *password_hash;        /* text that only auth/password.h understands */
    uint64_t password_revision; /* the catalog's, when the password was last set */
    struct grants *grants;
    bool is_root;
    uint64_t created_at_ms;
    uint64_t updated_at_ms;
};

/* Fails with ERROR_INVALID. */
bool user_check_name(struct slice name, struct error *error);

/* The caller clears the copy. Clearing accepts a zeroed user. */
struct catalog_user catalog_user_copy(const struct catalog_user *user);
void catalog_user_clear(struct catalog_user *user);
