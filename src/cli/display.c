#include "cli/display.h"

#include "base/text.h"
#include "base/units.h"
#include "cli/format.h"
#include "cli/print.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    GRACE_MS = 500, /* for the reader to take more of a half-written message after a stop */
};

const struct flag display_flag_raw = {
    .name = "raw",
    .help = "Print only each payload's bytes, and a newline",
};
const struct flag display_flag_no_newline = {
    .name = "no-newline",
    .help = "With --raw, add no newline: the exact bytes",
};

bool display_choose_style(const struct call *call, enum display_style *style, struct error *error)
{
    *style = call_has(call, &flag_json) ? DISPLAY_JSON : DISPLAY_TEXT;
    if (call_has(call, &display_flag_raw))
        *style = isatty(STDOUT_FILENO) ? DISPLAY_PAYLOAD : DISPLAY_BYTES;
    bool is_bare = call_has(call, &display_flag_no_newline);
    if (is_bare && !call_has(call, &display_flag_raw))
        return error_set(error, ERROR_INVALID, "--no-newline needs --raw");
    if (is_bare && *style == DISPLAY_BYTES)
        *style = DISPLAY_BARE;
    return call_forbid_together(call, &display_flag_raw, &flag_json, error);
}

bool display_open(struct display *display, const struct call *call, struct error *error)
{
    struct stat output;
    bool is_file = fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode);
    *display = (struct display){
        .stop = &call->stop,
        .max_write_bytes = is_file ? SIZE_MAX : PIPE_BUF,
        .ends = g_array_new(false, false, sizeof(size_t)),
    };
    stop_watch_reader(display->stop, STDOUT_FILENO);
    return display_choose_style(call, &display->style, error);
}

const char *display_query(const struct display *display)
{
    return display->style == DISPLAY_JSON ? "" : "&encoding=base64";
}

static void append_heading(struct buffer *out, const struct incoming_message *message)
{
    if (message->deliver_at_ms > 0)
        buffer_printf(out, "due %s  ", format_time(message->deliver_at_ms).text);
    else
        buffer_printf(out, "%s  %" PRIu64 ":%" PRIu64 "  ", format_time(message->timestamp_ms).text,
                      message->partition, message->offset);
    if (message->deliveries > 1)
        buffer_printf(out, "delivery=%" PRIu64 "  ", message->deliveries);
    if (message->key.size > 0) {
        buffer_append(out, SLICE("key="));
        text_append_printable(out, message->key);
        buffer_append(out, SLICE("  "));
    }
}

void display_append(struct buffer *out, enum display_style style,
                    const struct incoming_message *message)
{
    if (style == DISPLAY_TEXT)
        append_heading(out, message);
    if (style == DISPLAY_JSON)
        print_append_json_line(out, message->json);
    else if (style == DISPLAY_BYTES || style == DISPLAY_BARE)
        buffer_append(out, message->payload);
    else
        text_append_printable(out, message->payload);
    if (style != DISPLAY_BARE)
        buffer_append_byte(out, '\n');
}

void display_load(struct display *display, const struct incoming_message *messages, size_t count)
{
    display->text.size = 0;
    display->written_bytes = 0;
    display->printed = 0;
    g_array_set_size(display->ends, 0);
    for (size_t i = 0; i < count; i++) {
        display_append(&display->text, display->style, &messages[i]);
        g_array_append_val(display->ends, display->text.size);
    }
}

static size_t end_of(const struct display *display, size_t index)
{
    return g_array_index(display->ends, size_t, index);
}

/* Sets errno on failure. */
static bool write_some(struct display *display, size_t end)
{
    size_t size = MIN(end - display->written_bytes, display->max_write_bytes);
    ssize_t written = write(STDOUT_FILENO, display->text.data + display->written_bytes, size);
    if (written < 0)
        return errno == EINTR || errno == EAGAIN;
    display->written_bytes += (size_t)written;
    while (display->printed < display->ends->len &&
           end_of(display, display->printed) <= display->written_bytes)
        display->printed++;
    return true;
}

static void finish_message(struct display *display)
{
    size_t index = display->printed;
    if (display->written_bytes == (index > 0 ? end_of(display, index - 1) : 0))
        return;
    struct pollfd output = {.fd = STDOUT_FILENO, .events = POLLOUT};
    while (display->printed == index && poll(&output, 1, GRACE_MS) > 0 &&
           write_some(display, end_of(display, index)))
        continue;
}

enum display_result display_flush(struct display *display, uint64_t timeout_ms, struct error *error)
{
    uint64_t started_ms = stop_clock_ms();
    while (display->printed < display->ends->len) {
        uint64_t spent_ms = stop_clock_ms() - started_ms;
        if (spent_ms >= timeout_ms)
            return DISPLAY_SLOW;
        if (stop_wait_for(display->stop, STDOUT_FILENO, POLLOUT, timeout_ms - spent_ms)) {
            if (write_some(display, display->text.size))
                continue;
            if (errno == EPIPE)
                return DISPLAY_STOPPED;
            error_set(error, ERROR_IO, "writing to standard output: %s", g_strerror(errno));
            return DISPLAY_FAILED;
        }
        if (stop_is_requested(display->stop)) {
            finish_message(display);
            return DISPLAY_STOPPED;
        }
    }
    return DISPLAY_DONE;
}

void display_close(struct display *display)
{
    buffer_free(&display->text);
    g_array_unref(display->ends);
}
