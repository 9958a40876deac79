#include "cli/print.h"

#include "base/assert.h"
#include "base/json_scan.h"
#include "base/split.h"
#include "base/text.h"

#include <glib.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_LINE "\r\x1b[K"

char *print_escape(struct slice bytes)
{
    struct buffer text = {0};
    text_append_printable(&text, bytes);
    char *escaped = g_strdup_printf("%.*s", SLICE_FORMAT(buffer_slice(&text)));
    buffer_free(&text);
    return escaped;
}

/* The caller frees the result. */
__attribute__((format(printf, 1, 0))) static struct buffer printable(const char *format,
                                                                     va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    struct buffer line = {0};
    text_append_printable(&line, slice_of_string(text));
    return line;
}

static void write_line(FILE *stream, struct buffer line)
{
    buffer_append_byte(&line, '\n');
    fwrite(line.data, 1, line.size, stream);
    buffer_free(&line);
}

void print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(stdout, printable(format, arguments));
    va_end(arguments);
}

void print_note(const char *format, ...)
{
    fflush(stdout);
    va_list arguments;
    va_start(arguments, format);
    write_line(stderr, printable(format, arguments));
    va_end(arguments);
}

void print_progress(const char *format, ...)
{
    struct winsize window = {0};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0)
        return;
    va_list arguments;
    va_start(arguments, format);
    struct buffer line = printable(format, arguments);
    va_end(arguments);
    /* A line that wraps cannot be erased. */
    if (window.ws_col > 0)
        line.size = MIN(line.size, window.ws_col - 1U);
    fprintf(stderr, ERASE_LINE "%.*s", SLICE_FORMAT(buffer_slice(&line)));
    buffer_free(&line);
}

void print_progress_clear(void)
{
    if (isatty(STDERR_FILENO))
        fputs(ERASE_LINE, stderr);
}

void print_json(const json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT);
    ASSERT(text != NULL);
    print_json_text(slice_of_string(text));
    free(text);
}

/* A punctuation mark, or a whole string, number or word. Empty at the end. */
static struct slice take_token(struct slice *json)
{
    while (json->size > 0 && g_ascii_isspace(json->data[0]))
        *json = slice_after(*json, 1);
    struct json_span token = {.text = slice_of(json->data, MIN(json->size, 1))};
    struct json_scanner scanner = json_scanner_of(*json);
    if (json->size > 0 && !slice_contains(SLICE("{}[],:"), json->data[0]))
        json_scan_value(&scanner, &token);
    *json = slice_after(*json, token.text.size);
    return token.text;
}

void print_json_text(struct slice json)
{
    struct buffer out = {0};
    int depth = 0;
    bool has_opened = false;
    char last = '\0';
    for (struct slice token = take_token(&json); token.size > 0; token = take_token(&json)) {
        bool closes = token.data[0] == '}' || token.data[0] == ']';
        depth += has_opened - closes;
        if (last == ',' || has_opened != closes)
            buffer_printf(&out, "\n%*s", 2 * depth, "");
        else if (last == ':')
            buffer_append_byte(&out, ' ');
        print_append_json_line(&out, token);
        last = token.data[0];
        has_opened = last == '{' || last == '[';
    }
    write_line(stdout, out);
}

static void append_escape(struct buffer *out, gunichar character)
{
    glong count = 0;
    g_autofree gunichar2 *units = g_ucs4_to_utf16(&character, 1, NULL, &count, NULL);
    for (glong i = 0; i < count; i++)
        buffer_printf(out, "\\u%04x", units[i]);
}

void print_append_json_line(struct buffer *out, struct slice json)
{
    while (json.size > 0) {
        size_t size = 1;
        if (g_ascii_isprint(json.data[0])) {
            buffer_append_byte(out, json.data[0]);
        } else if (g_ascii_isspace(json.data[0])) {
            buffer_append_byte(out, ' ');
        } else {
            gunichar character = g_utf8_get_char(json.data);
            size = (size_t)g_unichar_to_utf8(character, NULL);
            if (g_unichar_isgraph(character))
                buffer_append(out, slice_of(json.data, size));
            else
                append_escape(out, character);
        }
        json = slice_after(json, size);
    }
}
