/* fail.h: a run that meets anything unexpected has no result, so every error ends the process. */
#pragma once

#include "base/slice.h"

_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Says `problem`, and quotes the start of the server's `bytes`. */
_Noreturn void fail_quoting(const char *problem, struct slice bytes);
