/* keyring.h: seals remotes' passwords with the cluster secret.
 *
 * A seal is bound to the remote's name, id, URL, user and CA, so whoever can change one of those
 * still cannot have the password sent somewhere else. */
#pragma once

#include "auth/seal.h"
#include "catalog/remote.h"

enum {
    PASSWORD_MIN_BYTES = 24,
    PASSWORD_MAX_BYTES = SEAL_MAX_TEXT_BYTES,
    KEYRING_MIN_SECRET_BYTES = 32,
};

/* Whoever holds one wipes it. */
struct password {
    char text[PASSWORD_MAX_BYTES + 1];
};

struct keyring {
    struct sealing_key present;
    struct sealing_key previous; /* only opens */
    bool is_strong;              /* the present secret is long and varied enough to seal with */
};

/* What a sealed_password points to. */
struct sealed_text {
    char text[2 * (PASSWORD_MAX_BYTES + SEAL_KEY_BYTES)];
    char fingerprint[SEAL_LABEL_DIGITS + 1];
};

/* Either secret may be NULL. */
void keyring_init(struct keyring *keyring, const char *secret, const char *previous_secret);
void keyring_wipe(struct keyring *keyring);

/* Fails with ERROR_PRECONDITION. */
bool keyring_check_strong(const struct keyring *keyring, struct error *error);

/* Sets the remote's password, which then borrows from `room` and `keyring`. Its other fields must
 * be final, and there must be a present key. */
void keyring_seal(const struct keyring *keyring, const struct password *password,
                  struct catalog_remote *remote, struct sealed_text *room);

/* False if neither key sealed it for exactly this remote. */
bool keyring_open(const struct keyring *keyring, const struct catalog_remote *remote,
                  struct password *password);

void password_wipe(struct password *password);
