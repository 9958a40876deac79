/* quota.h: a cap on how much work each client may have open at once. */
#pragma once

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

void quota_return(struct quota_claim *claim);

/* Every claim must have been returned. */
void quota_free(struct quota *quota);
