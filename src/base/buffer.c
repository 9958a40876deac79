#include "base/buffer.h"

#include "base/assert.h"

#include <glib.h>
#include <stdarg.h>

enum {
    MIN_CAPACITY = 64,
    MAX_DECIMAL_DIGITS = 20,
};

void buffer_grow(struct buffer *buffer, size_t extra)
{
    ASSERT(extra <= SIZE_MAX / 2 - buffer->size);
    size_t doubled = MAX(2 * buffer->capacity, (size_t)MIN_CAPACITY);
    buffer->capacity = MAX(doubled, buffer->size + extra);
    buffer->data = g_realloc(buffer->data, buffer->capacity);
}

/* An answer has several numbers for each message, so this halves the divisions that wait on one
 * another by taking two digits a step. */
void buffer_append_decimal(struct buffer *buffer, uint64_t number)
{
    char digits[MAX_DECIMAL_DIGITS];
    size_t first = sizeof digits;
    do {
        unsigned pair = (unsigned)(number % 100);
        number /= 100;
        digits[--first] = (char)('0' + pair % 10);
        digits[--first] = (char)('0' + pair / 10);
    } while (number > 0);
    first += digits[first] == '0';
    buffer_append(buffer, slice_of(digits + first, sizeof digits - first));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    buffer_append(buffer, slice_of_string(text));
}

void buffer_free(struct buffer *buffer)
{
    g_free(buffer_take(buffer).data);
}
