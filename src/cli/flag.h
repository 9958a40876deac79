/* flag.h: a flag, described once for parsing, help and completion. */
#pragma once

#include "base/error.h"

#include <glib.h>
#include <stdint.h>

struct call;

enum flag_kind {
    FLAG_SWITCH,
    FLAG_TEXT,
    FLAG_TEXTS, /* may be given many times */
    FLAG_PATH,
    FLAG_CHOICE,
    FLAG_NUMBER,
    FLAG_SIZE,      /* read as bytes */
    FLAG_DURATION,  /* read as milliseconds */
    FLAG_DURATIONS, /* with commas between them */
};

struct flag {
    const char *name; /* without the dashes */
    char letter;      /* its short form, if any */
    enum flag_kind kind;
    const char *placeholder; /* what stands for the value in help */
    const char *help;
    const char *fallback; /* the value when it is not given, as one would type it */
    bool required;
    bool is_secret;
    bool refuses_empty; /* so that an unset variable in a script is not taken for "any" */

    uint64_t min;
    uint64_t max; /* 0 for as much as fits */

    /* The values of a FLAG_CHOICE. Any other flag takes these words as well, and they read as the
     * number 0 or an empty list. The list ends with NULL. */
    const char *const *choices;

    /* Adds, to an array of owned strings, other words that completion should offer. */
    void (*suggest)(struct call *call, GPtrArray *words);

    const char *field; /* the field of a request's JSON body that it sets, if any */
};

#define FLAGS(...) ((const struct flag *const[]){__VA_ARGS__, NULL})
#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Checks `text`. For the kinds that are numbers, also sets `number`. */
bool flag_parse(const struct flag *flag, const char *text, uint64_t *number, struct error *error);

/* The values of a FLAG_DURATIONS, as a new array of uint64_t. Returns NULL on failure. */
GArray *flag_parse_durations(const struct flag *flag, const char *text, struct error *error);

/* Flags that several verbs share. */
extern const struct flag flag_server;
extern const struct flag flag_user;
extern const struct flag flag_password;
extern const struct flag flag_password_stdin;
extern const struct flag flag_server_ca;
extern const struct flag flag_client_cert;
extern const struct flag flag_client_key;
extern const struct flag flag_help;
extern const struct flag flag_json;
extern const struct flag flag_force;

#define ENDPOINT_FLAGS                                                                             \
    &flag_server, &flag_user, &flag_password, &flag_password_stdin, &flag_server_ca,               \
        &flag_client_cert, &flag_client_key

/* Those that may come before the verb. The list ends with NULL. */
extern const struct flag *const flag_globals[];
