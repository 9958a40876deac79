#include "store/headers_json.h"

#include "base/base64.h"
#include "base/json_write.h"
#include "store/headers.h"

static void begin_member(struct buffer *out, struct slice opener, size_t count_before,
                         struct slice name)
{
    buffer_append(out, count_before == 0 ? opener : SLICE(","));
    json_write_string(out, name);
    buffer_append_byte(out, ':');
}

static void append_value(struct buffer *out, const struct header *header)
{
    if (header_kind(header->type) != HEADER_BINARY) {
        json_write_string(out, header->value);
        return;
    }
    buffer_append_byte(out, '"');
    base64_append(out, header->value);
    buffer_append_byte(out, '"');
}

static void append_types(struct buffer *out, struct slice headers)
{
    size_t count = 0;
    struct wire_reader reader = {.rest = headers};
    for (struct header header; headers_next(&reader, &header);) {
        if (header.type.size == 0)
            continue;
        begin_member(out, SLICE(",\"header_types\":{"), count++, header.name);
        json_write_string(out, header.type);
    }
    buffer_append_byte(out, '}');
}

void headers_json_append(struct buffer *out, struct slice headers)
{
    size_t count = 0;
    bool has_types = false;
    struct wire_reader reader = {.rest = headers};
    for (struct header header; headers_next(&reader, &header);) {
        begin_member(out, SLICE(",\"headers\":{"), count++, header.name);
        append_value(out, &header);
        has_types |= header.type.size > 0;
    }
    if (count > 0)
        buffer_append_byte(out, '}');
    if (has_types)
        append_types(out, headers);
}
