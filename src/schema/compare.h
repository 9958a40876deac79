/* compare.h: how one schema stands to another. Any thread may ask, but it can take long. */
#pragma once

#include "schema/schema.h"

enum schema_relation {
    SCHEMA_SAME, /* as JSON values, or but for annotations */
    SCHEMA_WIDER,
    SCHEMA_INCOMPATIBLE, /* or not provably wider */
};

/* If `next` is incompatible, `error` gets ERROR_INVALID, and says where and why. */
enum schema_relation schema_compare(const struct schema *current, const struct schema *next,
                                    struct error *error);

enum {
    SCHEMA_DIGEST_CHARACTERS = 64,
};

/* A SHA-256 in hexadecimal that is the same for documents that are equal as JSON values. It is
 * stored, so it can never change. The caller frees it with g_free. */
char *schema_digest(const struct schema *schema);
