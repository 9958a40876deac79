/* lines.h: cutting a stream of bytes into payloads, one a line. LF or CRLF ends a line, and is no
 * part of it. A leading UTF-8 byte order mark and blank lines are dropped. Nothing else changes. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Set `max_line_bytes` and zero the rest. */
struct lines {
    size_t max_line_bytes;
    uint64_t number; /* of the last line taken, from 1 */
    uint64_t blank_count;
    bool ended; /* the caller sets this when the input is over */

    struct buffer held;
    size_t start;   /* of the next line in `held` */
    size_t scanned; /* bytes after `start` known to hold no line feed */
};

enum lines_result {
    LINES_LINE,
    LINES_NONE, /* none until more is fed; or none at all, if the input has ended */
    LINES_ERROR,
};

/* Feed only after LINES_NONE, which bounds what is held. */
void lines_feed(struct lines *lines, struct slice bytes);

/* `line` is valid until the next feed. */
enum lines_result lines_next(struct lines *lines, struct slice *line, struct error *error);

void lines_free(struct lines *lines);

/* Fails if `start` has the byte order mark of UTF-16. */
bool lines_check_encoding(struct slice start, struct error *error);

/* `text` without the UTF-8 byte order mark that some editors put first. */
struct slice lines_skip_mark(struct slice text);
