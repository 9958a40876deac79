/* log.h: one line for each event, as text or JSON. Safe on any thread. Whatever bytes a message
 * quotes, it stays one line of printable text. */
#pragma once

#include <stdio.h>

enum log_level {
    LOG_DEBUG,
    LOG_INFO,
    LOG_WARN,
    LOG_ERROR,
};

enum log_format {
    LOG_TEXT,
    LOG_JSON,
};

struct logger {
    FILE *stream; /* NULL discards everything */
    enum log_level level;
    enum log_format format;
};

void log_write(const struct logger *logger, enum log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
