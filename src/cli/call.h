/* call.h: one run of a verb: its checked arguments, and what it needs to do its work. */
#pragma once

#include "cli/endpoint.h"
#include "cli/outline.h"
#include "cli/stop.h"

struct call {
    const struct verb *verb;
    GStrv operands;    /* of a verb that takes settings, all its words instead */
    GHashTable *flags; /* those given: name to text */
    GHashTable *lists; /* those of them that are FLAG_TEXTS: name to GStrv */
    struct stop stop;
    bool is_completing; /* so nobody may be asked anything */

    /* Set by call_connect. */
    struct endpoint endpoint;
    struct client *client;
};

struct call call_of(const struct verb *verb);

/* Reads the flags and operands, without judging them. */
bool call_parse(struct call *call, const struct outline *outline, struct error *error);

/* Checks the operands, and the flags' values, against the verb's description. */
bool call_check(const struct call *call, struct error *error);

/* NULL for an optional operand that was left out. */
const char *call_operand(const struct call *call, size_t index);

bool call_has(const struct call *call, const struct flag *flag);

/* As given, or else the flag's fallback, or else NULL and 0. */
const char *call_text(const struct call *call, const struct flag *flag);
uint64_t call_number(const struct call *call, const struct flag *flag);

/* Every value of a FLAG_TEXTS, or NULL. */
GStrv call_texts(const struct call *call, const struct flag *flag);

/* Fails if both flags are given. */
bool call_forbid_together(const struct call *call, const struct flag *first,
                          const struct flag *second, struct error *error);

/* Sets `endpoint` from the flags, the variables and `context`. It may read standard input. */
bool call_resolve_endpoint(struct call *call, struct endpoint_source context, struct error *error);

/* Sets `endpoint`, with the selected context, and `client`. On a terminal, it asks for a user's
 * password if there is none. */
bool call_connect(struct call *call, struct error *error);

void call_free(struct call *call);
