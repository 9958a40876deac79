/* user.h: a user as the catalog knows it, and the rules for names, grants and access keys. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

#include <jansson.h>
#include <stdint.h>

#define ROOT_USER_NAME "admin"

enum {
    USER_MAX_NAME_BYTES = 64,
    USER_MAX_PASSWORD_BYTES = 72,
    USER_MAX_HASH_BYTES = 512,
    USER_MAX_GRANTS = 64,
    USER_MAX_PATTERNS = 1000, /* over all of a user's grants */
    USER_MAX_ACCESS_KEYS = 5,
    GRANT_MAX_PATTERN_BYTES = 255, /* before any final star */
};

enum grant_action {
    GRANT_PRODUCE,
    GRANT_CONSUME,
    GRANT_CREATE,
    GRANT_ADMIN,
};

const char *grant_action_name(enum grant_action action);

/* Immutable and reference-counted; NULL is none. */
struct grants;

/* Reads a client's list, or a stored one; NULL and null are empty. The caller drops `grants`. False
 * with ERROR_INVALID or ERROR_INVALID_JSON. */
bool grants_read(const json_t *list, struct grants **grants, struct error *error);

/* The admin grant alone. The caller drops it. */
struct grants *grants_for_admin(void);

/* As it was given, and an empty list for NULL. The caller drops it. */
json_t *grants_write(const struct grants *grants);

/* Whether a pattern of `action`, which is not GRANT_ADMIN, matches. The admin grant has none. */
bool grants_allow(const struct grants *grants, enum grant_action action, struct slice name);

bool grants_have_admin(const struct grants *grants);
uint32_t grants_pattern_count(const struct grants *grants);

/* These two accept NULL. */
struct grants *grants_ref(struct grants *grants);
void grants_unref(struct grants *grants);

enum {
    ACCESS_KEY_LEVEL = 3, /* of all entries about them */
    ACCESS_KEY_ID_BYTES = 20,
    ACCESS_KEY_MAX_SEALED_BYTES = 255,
};

struct access_key {
    char id[ACCESS_KEY_ID_BYTES + 1];
    char sealed[ACCESS_KEY_MAX_SEALED_BYTES + 1]; /* text that only auth/key_vault.h understands */
    uint64_t revision;                            /* the catalog's, at its creation */
    uint64_t created_at_ms;
};

/* Whether it has the form of one: capitals and digits. No secret does. */
bool access_key_is_id(struct slice text);

struct catalog_user {
    uint64_t id; /* the catalog's revision at its creation, so a namesake has another */
    char *name;
    char *password_hash;        /* text that only auth/password.h understands */
    uint64_t password_revision; /* the catalog's, when the password was last set */
    struct grants *grants;
    struct access_key *keys; /* oldest first */
    uint32_t key_count;
    bool is_root; /* it always has the admin grant */
    uint64_t created_at_ms;
    uint64_t updated_at_ms;
};

/* Fails with ERROR_INVALID. */
bool user_check_name(struct slice name, struct error *error);

/* NULL for none. */
const struct access_key *user_find_key(const struct catalog_user *user, struct slice id);

/* Whether the password or the key that was set at that revision is still the user's. */
bool user_has_credential(const struct catalog_user *user, uint64_t revision);

/* The caller clears the copy. Clearing accepts a zeroed user. */
struct catalog_user catalog_user_copy(const struct catalog_user *user);
void catalog_user_clear(struct catalog_user *user);
