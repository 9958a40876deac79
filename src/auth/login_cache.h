/* login_cache.h: for each user, the digest of the password that was last found right, and the
 * addresses that it has come from. An entry is tied to the user's id and password revision, so no
 * change to a user needs to reach the cache. */
#pragma once

#include "auth/digest.h"
#include "catalog/catalog.h"

#include <glib.h>

enum {
    /* A user's latest so many are remembered, and never more than twice that. */
    LOGIN_CACHE_RECENT_ADDRESSES = 8192,
};

struct login_cache {
    GHashTable *entries; /* by user id */
    size_t sweep_size;   /* with this many, those that can never match again are removed */
};

void login_cache_init(struct login_cache *cache);
void login_cache_clear(struct login_cache *cache);

bool login_cache_has(const struct login_cache *cache, struct caller caller,
                     const struct digest *credentials);

/* Whether it has them, and they have come from `address` before. */
bool login_cache_admits(struct login_cache *cache, struct caller caller,
                        const struct digest *credentials, const char *address);

void login_cache_add(struct login_cache *cache, const struct catalog *catalog, struct caller caller,
                     struct digest credentials, const char *address);
