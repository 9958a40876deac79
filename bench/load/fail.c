#include "load/fail.h"

#include "base/text.h"

#include <errno.h>
#include <glib.h>
#include <stdarg.h>
#include <stdlib.h>

enum {
    MAX_QUOTED_BYTES = 400,
};

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_printerr("%s: %s\n", program_invocation_short_name, message);
    _Exit(EXIT_FAILURE);
}

void fail_quoting(const char *problem, struct slice bytes)
{
    struct buffer quoted = {0};
    text_append_printable(&quoted, slice_of(bytes.data, MIN(bytes.size, (size_t)MAX_QUOTED_BYTES)));
    fail("%s: %.*s", problem, SLICE_FORMAT(quoted));
}
