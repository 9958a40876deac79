#include "cli/format.h"

#include "base/duration.h"
#include "base/units.h"

#include <glib.h>
#include <inttypes.h>
#include <time.h>

struct formatted format_text(const char *format, ...)
{
    struct formatted result;
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

struct formatted format_number(uint64_t number)
{
    return format_text("%" PRIu64, number);
}

struct formatted format_count(uint64_t count)
{
    struct formatted digits = format_number(count);
    struct formatted result = {0};
    char *out = result.text;
    size_t size = strlen(digits.text);
    for (size_t i = 0; i < size; i++) {
        if (i > 0 && (size - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits.text[i];
    }
    return result;
}

struct formatted format_quantity(uint64_t count, const char *noun)
{
    return format_text("%s %s%s", format_count(count).text, noun, count == 1 ? "" : "s");
}

struct formatted format_size(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t power = (g_bit_storage(bytes) - 1) / 10;
    uint64_t unit = UINT64_C(1) << (10 * power);
    return format_text("%.*f %s", bytes % unit == 0 ? 0 : 1, (double)bytes / (double)unit,
                       units[power]);
}

struct formatted format_duration(uint64_t duration_ms)
{
    struct buffer text = {0};
    duration_append(&text, duration_ms);
    struct formatted result = format_text("%.*s", SLICE_FORMAT(buffer_slice(&text)));
    buffer_free(&text);
    return result;
}

struct formatted format_age(uint64_t duration_ms)
{
    return format_duration(duration_ms - (duration_ms < SECOND_MS ? 0 : duration_ms % SECOND_MS));
}

struct formatted format_relative(uint64_t unix_ms, uint64_t now_ms)
{
    return unix_ms > now_ms ? format_text("in %s", format_age(unix_ms - now_ms).text)
                            : format_text("%s ago", format_age(now_ms - unix_ms).text);
}

struct formatted format_latency(uint64_t duration_us)
{
    double duration_ms = (double)duration_us / 1000;
    return duration_ms < 1000 ? format_text("%.2f ms", duration_ms)
                              : format_text("%.2f s", duration_ms / 1000);
}

struct formatted format_time(uint64_t unix_ms)
{
    time_t seconds = (time_t)(unix_ms / SECOND_MS);
    struct tm local;
    struct formatted result = {"?"};
    if (localtime_r(&seconds, &local) != NULL)
        strftime(result.text, sizeof result.text, "%F %T", &local);
    return result;
}

char *format_shell_word(const char *word)
{
    const char *plain = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-:/";
    bool is_plain = word[0] != '\0' && word[strspn(word, plain)] == '\0';
    return is_plain ? g_strdup(word) : g_shell_quote(word);
}
