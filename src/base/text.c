#include "base/text.h"

#include <glib.h>

static bool changes_direction(gunichar character)
{
    return (character >= 0x202a && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

static bool is_printable(gunichar character)
{
    if (!g_unichar_validate(character) || changes_direction(character))
        return false;
    GUnicodeType type = g_unichar_type(character);
    return type != G_UNICODE_CONTROL && type != G_UNICODE_LINE_SEPARATOR &&
           type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

void text_append_printable(struct buffer *out, struct slice bytes)
{
    while (bytes.size > 0) {
        gunichar character = g_utf8_get_char_validated(bytes.data, (gssize)bytes.size);
        size_t size = 1;
        if (is_printable(character)) {
            size = (size_t)g_unichar_to_utf8(character, NULL);
            buffer_append(out, slice_of(bytes.data, size));
        } else {
            buffer_printf(out, "\\x%02x", (uint8_t)bytes.data[0]);
        }
        bytes = slice_after(bytes, size);
    }
}
