#include "base/base64.h"

#include <glib.h>

void base64_append(struct buffer *out, struct slice bytes)
{
    if (bytes.size == 0)
        return;
    /* The room that GLib asks for: a step's, and five bytes to close. */
    char *room = buffer_reserve(out, (bytes.size / 3 + 1) * 4 + 4 + 5);
    int state = 0;
    int carried = 0;
    size_t size =
        g_base64_encode_step((const guchar *)bytes.data, bytes.size, FALSE, room, &state, &carried);
    out->size += size + g_base64_encode_close(FALSE, room + size, &state, &carried);
}

/* GLib's decoder skips what it does not understand, which would alter a payload in silence. */
static bool is_base64(struct slice text)
{
    if (text.size % 4 != 0)
        return false;
    size_t digits = text.size;
    while (digits > 0 && text.size - digits < 2 && text.data[digits - 1] == '=')
        digits--;

    bool valid = true;
    for (size_t i = 0; i < digits; i++)
        valid &= g_ascii_isalnum(text.data[i]) | (text.data[i] == '+') | (text.data[i] == '/');
    return valid;
}

bool base64_decode(struct slice text, char *room, struct slice *bytes)
{
    if (!is_base64(text))
        return false;
    int state = 0;
    guint carried = 0;
    *bytes = slice_of(room, 0);
    if (text.size > 0)
        bytes->size = g_base64_decode_step(text.data, text.size, (guchar *)room, &state, &carried);
    return true;
}
