#include "cli/lines.h"

#include "base/split.h"
#include "cli/failure.h"
#include "cli/format.h"

#include <inttypes.h>

#define UTF8_MARK SLICE("\xef\xbb\xbf")

struct slice lines_skip_mark(struct slice text)
{
    slice_take_prefix(&text, UTF8_MARK);
    return text;
}

bool lines_check_encoding(struct slice start, struct error *error)
{
    if (!slice_take_prefix(&start, SLICE("\xff\xfe")) &&
        !slice_take_prefix(&start, SLICE("\xfe\xff")))
        return true;
    error_set(error, ERROR_INVALID, "the input is UTF-16 text, and must be UTF-8");
    return failure_advise(error, "Save it as UTF-8, or pipe it through: iconv -f UTF-16 -t UTF-8");
}

static bool is_blank(struct slice line)
{
    for (size_t i = 0; i < line.size; i++) {
        if (line.data[i] != ' ' && line.data[i] != '\t')
            return false;
    }
    return true;
}

/* Refuses input that this reader would silently cut in the wrong places. */
static bool check_first_line(struct slice input, struct slice line, bool has_line_feed,
                             struct error *error)
{
    if (!lines_check_encoding(input, error))
        return false;
    if (!has_line_feed && memchr(line.data, '\r', line.size) != NULL) {
        error_set(error, ERROR_INVALID, "the input's lines end with CR alone, not LF or CRLF");
        return failure_advise(error, "Pipe it through: tr '\\r' '\\n'");
    }
    return true;
}

/* Cuts off the next line, or as much of it as proves it too long. */
static enum lines_result take(struct lines *lines, struct slice *line, struct error *error)
{
    struct slice rest = slice_after(buffer_slice(&lines->held), lines->start);
    if (rest.size == 0)
        return LINES_NONE;
    const char *end = memchr(rest.data + lines->scanned, '\n', rest.size - lines->scanned);
    *line = end != NULL ? slice_of(rest.data, (size_t)(end - rest.data)) : rest;
    size_t consumed = line->size + (end != NULL ? 1 : 0);
    if (lines->number == 0)
        *line = lines_skip_mark(*line);
    if (line->size > 0 && line->data[line->size - 1] == '\r')
        line->size--;

    bool too_long = line->size > lines->max_line_bytes;
    if (end == NULL && !lines->ended && !too_long) {
        lines->scanned = rest.size;
        return LINES_NONE;
    }
    lines->start += consumed;
    lines->scanned = 0;
    lines->number++;
    if (lines->number == 1 && !check_first_line(rest, *line, end != NULL, error))
        return LINES_ERROR;
    if (too_long) {
        error_set(error, ERROR_TOO_LARGE, "line %" PRIu64 " is longer than a message may be (%s)",
                  lines->number, format_size(lines->max_line_bytes).text);
        return LINES_ERROR;
    }
    return LINES_LINE;
}

void lines_feed(struct lines *lines, struct slice bytes)
{
    if (lines->start > 0) {
        lines->held.size -= lines->start;
        memmove(lines->held.data, lines->held.data + lines->start, lines->held.size);
        lines->start = 0;
    }
    buffer_append(&lines->held, bytes);
}

enum lines_result lines_next(struct lines *lines, struct slice *line, struct error *error)
{
    for (;;) {
        enum lines_result result = take(lines, line, error);
        if (result != LINES_LINE || !is_blank(*line))
            return result;
        lines->blank_count++;
    }
}

void lines_free(struct lines *lines)
{
    buffer_free(&lines->held);
}
