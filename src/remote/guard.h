/* guard.h: where a remote may be. Only a node's settings say so, never the API, so that an admin's
 * login is not enough to aim the node at its own machine or at a cloud's metadata service.
 * Pure: it neither resolves nor connects. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <sys/socket.h>

enum {
    GUARD_MAX_URL_BYTES = 2048,
};

/* Each is a list with commas between, and NULL is an empty one. */
struct guard_settings {
    char *allowed_ports;
    char *allowed_hosts;   /* names, or *.suffix; with none, any host is allowed */
    char *allow_addresses; /* CIDRs, within which no address is refused */
};

struct guard;

/* On failure, fills `error` and returns NULL. */
struct guard *guard_create(const struct guard_settings *settings, struct error *error);

/* Accepts NULL. */
void guard_destroy(struct guard *guard);

bool guard_has_allowlist(const struct guard *guard);

/* Checks the form, the port, the host, and the address if the host is one. Fails with
 * ERROR_INVALID, and never quotes the URL, which may hold a password. */
bool guard_check_url(const struct guard *guard, const char *url, struct error *error);

/* For each address that a name resolves to, just before connecting to it. */
bool guard_allows_address(const struct guard *guard, const struct sockaddr *address);
