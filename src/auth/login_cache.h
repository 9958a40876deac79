/* login_cache.h: for each user, the digest of the password that was last found right. An entry is
 * tied to the user's id and password revision, so no change to a user needs to reach the cache. */
#pragma once

#include "auth/digest.h"
#include "catalog/catalog.h"

#include <glib.h>

struct login_cache {
    GHashTable *entries; /* by user id */
    size_t sweep_size;   /* with this many, those that can never match again are removed */
};

void login_cache_init(struct login_cache *cache);
void login_cache_clear(struct login_cache *cache);

bool login_cache_has(const struct login_cache *cache, struct caller caller,
                     const struct digest *credentials);
void login_cache_add(struct login_cache *cache, const struct catalog *catalog, struct caller caller,
                     struct digest credentials);
