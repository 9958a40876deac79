/* destination.h: one revision of a remote, with its password in the clear. It never changes, and is
 * counted, so that a check which is under way can finish with it. */
#pragma once

#include "remote/keyring.h"

struct destination {
    struct catalog_remote remote;
    struct password password;
};

/* NULL if the password cannot be opened. */
struct destination *destination_open(const struct keyring *keyring,
                                     const struct catalog_remote *remote);

struct destination *destination_ref(struct destination *destination);

/* Accepts NULL. */
void destination_unref(struct destination *destination);
