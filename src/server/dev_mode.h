/* dev_mode.h: what is particular to `dray serve --dev`, which has no users and so no guard but the
 * loopback interface. */
#pragma once

#include "server/settings.h"

#include <stdio.h>

bool dev_mode_is_loopback(const char *host);

/* Fails if the settings ask for this mode, and do not keep it to this machine. */
bool dev_mode_check(const struct settings *settings, struct error *error);

/* Prints commands that take a first message through the node at `url`. `grpc_address` is NULL for
 * none. */
void dev_mode_welcome(FILE *stream, const char *url, const char *grpc_address);
