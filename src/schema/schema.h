/* schema.h: JSON Schema, drafts 4 to 2020-12. It has no I/O, and fetches nothing.
 * A compiled schema never changes, and any thread may use it. */
#pragma once

#include "base/error.h"
#include "base/slice.h"
#include "base/units.h"

#define SCHEMA_MAX_BYTES (256 * KIB)

struct schema;

/* Its work is bounded but can be long, so keep it off the loop. On failure, fills `error` with
 * ERROR_INVALID in words meant for the client, and returns NULL. */
struct schema *schema_compile(struct slice document, struct error *error);

struct schema *schema_ref(struct schema *schema);

/* Accepts NULL. */
void schema_unref(struct schema *schema);

/* The document without its whitespace, and otherwise as it was written. Lent. */
struct slice schema_text(const struct schema *schema);

/* Scratch memory that makes validation free of allocations. One thread uses it at a time. */
struct schema_workspace *schema_workspace_create(void);

/* Accepts NULL. */
void schema_workspace_free(struct schema_workspace *workspace);

enum schema_outcome {
    SCHEMA_VALID,
    SCHEMA_INVALID,
    SCHEMA_UNDECIDED, /* the allowance ran out first */
};

/* A payload has a budget of steps that grows with its size, and is invalid if it needs more. A step
 * takes some tens of nanoseconds, in patterns too.
 *
 * `allowance` is a caller's own, tighter bound, for work on the loop: the steps taken are
 * subtracted from it. With NULL there is none, and the outcome is never SCHEMA_UNDECIDED.
 *
 * For an invalid payload, `error` gets ERROR_INVALID and a report that opens with `name`. */
enum schema_outcome schema_validate(const struct schema *schema, const char *name,
                                    struct slice payload, struct schema_workspace *workspace,
                                    uint64_t *allowance, struct error *error);
