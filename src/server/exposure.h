/* exposure.h: what the settings say about who can reach a node, and who can listen in. */
#pragma once

#include "base/log.h"
#include "net/tls_context.h"
#include "server/settings.h"

/* Refuses TLS settings that do not go together. Sets `tls` to NULL if they ask for no TLS. */
bool exposure_open_tls(const struct settings *settings, struct tls_context **tls,
                       struct error *error);

/* Logs the outcome. */
void exposure_reload_tls(struct tls_context *tls, const struct logger *logger);

/* Logs a warning if passwords would cross a network in the clear. */
void exposure_warn(const struct settings *settings, const struct logger *logger);
