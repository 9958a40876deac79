/* verb.h: a verb, described once for parsing, help and completion.
 *
 * To add one, define a `struct verb` beside its function in verbs/, declare it in verbs/verbs.h,
 * and give it a row in verb.c and in docs/cli.md. */
#pragma once

#include "cli/flag.h"

enum {
    VERB_MAX_OPERANDS = 3,
};

/* A word after the verb that is not a flag. */
struct operand {
    const char *name; /* as help shows it */
    bool optional;
    const char *const *choices; /* ends with NULL; NULL for any word */

    /* Adds, to an array of owned strings, the words that completion should offer. */
    void (*suggest)(struct call *call, GPtrArray *words);
};

struct verb {
    const char *group; /* the "topic" of "topic add", "user key", or NULL */
    const char *name;
    const char *alias;    /* another name that people may expect, or NULL */
    const char *summary;  /* one line */
    const char *details;  /* more for its help, or NULL */
    const char *examples; /* a line each */
    struct operand operands[VERB_MAX_OPERANDS];
    const struct flag *const *flags; /* ends with NULL; may be NULL */

    bool uses_server;    /* it runs with a client */
    bool stops_itself;   /* it watches `stop` rather than dying of a signal */
    bool takes_settings; /* the server's settings are its flags, and it parses them itself */

    bool (*run)(struct call *call, struct error *error);
};

/* In the order of help, a group's verbs together. The list ends with NULL. */
extern const struct verb *const verb_table[];

/* `group` may be NULL. Returns NULL if there is no such verb. */
const struct verb *verb_find(const char *group, const char *name);

/* What a group is for, or NULL if there is no such group. */
const char *verb_group_summary(const char *group);

/* These two return NULL for none, and take NULL for the top level. The first gives the group that
 * `word` names within `outer`. The second gives the word that leads on from `group` to the verb:
 * its name, or that of its own group if that lies directly within. */
const char *verb_find_group(const char *outer, const char *word);
const char *verb_word_after(const struct verb *verb, const char *group);

/* "topic add". The caller frees it. */
char *verb_title(const struct verb *verb);

/* NULL past the last. */
const struct operand *verb_operand(const struct verb *verb, size_t index);

/* Both return a new array of struct flag. The second adds the global flags that the verb accepts,
 * and takes NULL for no verb. */
GArray *verb_own_flags(const struct verb *verb);
GArray *verb_all_flags(const struct verb *verb);
