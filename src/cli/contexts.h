/* contexts.h: saved servers and logins, in $XDG_CONFIG_HOME/dray/contexts.json:
 *
 *   {"selected":"staging","contexts":{"staging":{"server":"...","user":"...","password":"..."}}}
 *
 * An entry may also have the paths "server_ca", "client_cert" and "client_key". Only its owner can
 * read the file, and it is replaced whole or not at all. */
#pragma once

#include "cli/endpoint.h"

#include <jansson.h>

struct contexts {
    char *path;
    json_t *document;
    json_t *entries; /* by name; part of `document` */
    int lock_fd;
};

/* A missing file holds no contexts. The caller closes `contexts`, even on failure. */
bool contexts_open(struct contexts *contexts, struct error *error);

/* The same, but other changes wait until the close. */
bool contexts_open_to_change(struct contexts *contexts, struct error *error);

/* NULL if none is selected. */
const char *contexts_selected(const struct contexts *contexts);

/* Empty if `name` is NULL or unknown. The result points into `contexts`. */
struct endpoint_source contexts_find(const struct contexts *contexts, const char *name);

bool contexts_put(struct contexts *contexts, const char *name, const struct endpoint *endpoint,
                  struct error *error);

/* In the contexts that hold a password of `user` at `server`. Returns how many there are. */
size_t contexts_renew_password(struct contexts *contexts, const char *server, const char *user,
                               const char *password);

void contexts_select(struct contexts *contexts, const char *name);
void contexts_remove(struct contexts *contexts, const char *name);

bool contexts_save(const struct contexts *contexts, struct error *error);

void contexts_close(struct contexts *contexts);
