/* server.h: one running node, from its settings to its exit code. */
#pragma once

#include "server/settings.h"

enum server_exit {
    SERVER_STOPPED = 0,      /* cleanly, on SIGTERM or SIGINT */
    SERVER_FAILED = 1,       /* it could not start or go on; the log says why */
    SERVER_MISCONFIGURED = 2 /* the settings do not allow it to start; the log says why */
};

/* Serves until it is told to stop or cannot go on. On SIGHUP it reloads its TLS files and looks for
 * a reset of root's password. It logs to standard error and takes over the process's
 * signals, so call it once, from the main thread. */
enum server_exit server_run(const struct settings *settings);
