/* format.h: numbers and times as people read them. Results are values, so a call can stand in an
 * argument list: print_line("%s", format_size(bytes).text). */
#pragma once

#include <stdint.h>

struct formatted {
    char text[64];
};

/* Cut short if it does not fit, so not for names or other text from outside. */
struct formatted format_text(const char *format, ...) __attribute__((format(printf, 1, 2)));

struct formatted format_count(uint64_t count);          /* 1,234,567 */
struct formatted format_number(uint64_t number);        /* 1234567, fit to be typed back */
struct formatted format_size(uint64_t bytes);           /* 1.2 MiB */
struct formatted format_duration(uint64_t duration_ms); /* 1h30m */
struct formatted format_latency(uint64_t duration_us);  /* 1.25 ms */
struct formatted format_time(uint64_t unix_ms);         /* 2027-01-15 08:00:00, in local time */

/* A measured duration, to the second once it is that long. */
struct formatted format_age(uint64_t duration_ms);

/* "in 5m", "12s ago". */
struct formatted format_relative(uint64_t unix_ms, uint64_t now_ms);

/* "1 message", "2 messages". */
struct formatted format_quantity(uint64_t count, const char *noun);

/* `word` as one word of a shell command, in quotes if it needs them. The caller frees it. */
char *format_shell_word(const char *word);
