#include "base/json_write.h"

#include "base/utf8.h"
#include "base/word.h"

#include <glib.h>

/* What follows the backslash, for the ASCII that has a short escape. */
static const char short_escapes[0x80] = {
    ['"'] = '"',  ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f',
    ['\n'] = 'n', ['\r'] = 'r',  ['\t'] = 't',
};

/* The size of the start of `bytes` that needs no escape. */
static size_t verbatim_size(struct slice bytes)
{
    const char *at = bytes.data;
    const char *end = at + bytes.size;
    for (size_t size = 1; size > 0; at += size) {
        at = word_skip_plain_text(at, end);
        bool is_ascii = at == end || (uint8_t)*at < 0x80;
        size = is_ascii ? 0 : utf8_character_size(slice_of(at, (size_t)(end - at)));
    }
    return (size_t)(at - bytes.data);
}

static void append_escaped(struct buffer *out, uint8_t byte)
{
    if (byte >= 0x80) {
        buffer_append(out, UTF8_REPLACEMENT);
    } else if (short_escapes[byte] != 0) {
        char escape[] = {'\\', short_escapes[byte]};
        buffer_append(out, slice_of(escape, sizeof escape));
    } else {
        char escape[] = {'\\', 'u', '0', '0', "01"[byte / 16], "0123456789abcdef"[byte % 16]};
        buffer_append(out, slice_of(escape, sizeof escape));
    }
}

/* Takes whole words while they are printable ASCII, and returns the rest. Text that is itself JSON
 * has a quote every few bytes, where a branch for each would mostly be mispredicted. */
static struct slice append_printable_words(struct buffer *out, struct slice bytes)
{
    for (; bytes.size >= WORD_BYTES; bytes = slice_after(bytes, WORD_BYTES)) {
        uint64_t word = wire_load_u64(bytes.data);
        if ((word_mark_high(word) | word_mark_below(word, ' ')) != 0)
            break;
        if ((word_mark_equal(word, '"') | word_mark_equal(word, '\\')) == 0) {
            buffer_append(out, slice_of(bytes.data, WORD_BYTES));
            continue;
        }
        char *room = buffer_reserve(out, 2 * WORD_BYTES);
        size_t size = 0;
#pragma GCC unroll 8
        for (size_t i = 0; i < WORD_BYTES; i++) {
            char byte = bytes.data[i];
            room[size] = '\\';
            size += short_escapes[(uint8_t)byte] != 0;
            room[size++] = byte;
        }
        out->size += size;
    }
    return bytes;
}

void json_write_string(struct buffer *out, struct slice bytes)
{
    buffer_append_byte(out, '"');
    while (bytes.size > 0) {
        size_t size = verbatim_size(bytes);
        buffer_append(out, slice_of(bytes.data, size));
        if (size < bytes.size)
            append_escaped(out, (uint8_t)bytes.data[size++]);
        bytes = append_printable_words(out, slice_after(bytes, size));
    }
    buffer_append_byte(out, '"');
}

void json_write_double(struct buffer *out, double number)
{
    if (number >= 0 && number < 0x1p63 && number == (double)(int64_t)number) {
        buffer_append_decimal(out, (uint64_t)number);
        return;
    }
    /* Fifteen digits give back any decimal that had no more, and seventeen any double. */
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    if (g_ascii_strtod(g_ascii_formatd(text, sizeof text, "%.15g", number), NULL) != number &&
        g_ascii_strtod(g_ascii_formatd(text, sizeof text, "%.16g", number), NULL) != number)
        g_ascii_formatd(text, sizeof text, "%.17g", number);
    buffer_append(out, slice_of_string(text));
}
