#include "base/log.h"

#include "base/text.h"

#include <glib.h>
#include <jansson.h>
#include <stdarg.h>

static const char *const level_names[] = {
    [LOG_DEBUG] = "debug",
    [LOG_INFO] = "info",
    [LOG_WARN] = "warn",
    [LOG_ERROR] = "error",
};

static void write_json(FILE *stream, const char *time, const char *level, struct slice message)
{
    json_t *object = json_pack("{ss ss ss%}", "time", time, "level", level, "message", message.data,
                               message.size);
    g_autofree char *line = json_dumps(object, JSON_COMPACT);
    fprintf(stream, "%s\n", line);
    json_decref(object);
}

void log_write(const struct logger *logger, enum log_level level, const char *format, ...)
{
    if (logger->stream == NULL || level < logger->level)
        return;

    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    struct buffer message = {0};
    text_append_printable(&message, slice_of_string(raw));
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *time = g_date_time_format(now, "%FT%T.%fZ");

    if (logger->format == LOG_JSON)
        write_json(logger->stream, time, level_names[level], buffer_slice(&message));
    else
        fprintf(logger->stream, "%s %-5s %.*s\n", time, level_names[level],
                SLICE_FORMAT(buffer_slice(&message)));
    fflush(logger->stream);
    buffer_free(&message);
}
