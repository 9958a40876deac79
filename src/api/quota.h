/* quota.h: a cap on how much work each client may have open at once. */
#pragma once

#include "catalog/catalog.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A zeroed quota has no cap. */
struct quota {
    uint64_t limit;
    GTree *accounts; /* by identity; only those with work open */
};

/* A zeroed claim holds nothing. */
struct quota_claim {
    struct quota_account *account;
    uint64_t weight;
};

/* False if the identity is at its cap. Work that weighs more than the cap counts as the cap. */
bool quota_take(struct quota *quota, const char *identity, uint64_t weight,
                struct quota_claim *claim);

/* Its identity is its user's name or, while security is off, its address. */
struct quota_client {
    const struct catalog *catalog;
    struct caller caller;
    const char *address;
};

/* Like quota_take. It fails with ERROR_TOO_MANY_REQUESTS, in a text that speaks of `work`. */
bool quota_open(struct quota *quota, struct quota_client client, uint64_t weight, const char *work,
                struct quota_claim *claim, struct error *error);

void quota_return(struct quota_claim *claim);

/* Every claim must have been returned. */
void quota_free(struct quota *quota);
