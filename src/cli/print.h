/* print.h: output for people. Whatever the arguments hold, no control code reaches a terminal. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

/* `bytes` as a string that is safe to show. The caller frees it. */
char *print_escape(struct slice bytes);

/* One line on standard output. */
void print_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* One line on standard error, where it cannot mix with messages or listings. */
void print_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Replaces the last line of standard error if that is a terminal, and else does nothing. Clear it
 * before printing anything else. */
void print_progress(const char *format, ...) __attribute__((format(printf, 1, 2)));
void print_progress_clear(void);

void print_json(const json_t *value);

/* Indents the valid JSON text `json`, whose numbers and escapes stay as they are written. */
void print_json_text(struct slice json);

/* Appends the valid JSON text `json` as one line of the same meaning: line breaks between tokens
 * become spaces, and unprintable characters in strings become \u escapes. */
void print_append_json_line(struct buffer *out, struct slice json);
