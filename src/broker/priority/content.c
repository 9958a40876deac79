#include "broker/priority/content.h"

#include "base/utf8.h"

#include <inttypes.h>

/* Whether `bytes` are groups of two texts, each followed by any bytes if it `has_value`. */
static bool is_well_formed(struct slice bytes, bool has_value)
{
    struct wire_reader reader = {.rest = bytes};
    while (wire_has_more(&reader)) {
        struct slice name = wire_get_bytes(&reader);
        struct slice text = wire_get_bytes(&reader);
        if (has_value)
            wire_get_bytes(&reader);
        reader.failed |= !utf8_is_valid(name) || !utf8_is_valid(text);
    }
    return wire_finished(&reader);
}

bool content_check(const struct priority_content *content, struct error *error)
{
    if (content_size(content) > PRIORITY_MAX_CONTENT_BYTES)
        return error_set(error, ERROR_TOO_LARGE,
                         "payload, description and metadata take %zu bytes together, and the most "
                         "is %" PRIu64,
                         content_size(content), PRIORITY_MAX_CONTENT_BYTES);
    if (!utf8_is_valid(content->description))
        return error_set(error, ERROR_INVALID, "the description is not UTF-8");
    if (!is_well_formed(content->metadata, false))
        return error_set(error, ERROR_INVALID, "the metadata's names and values must be UTF-8");
    return is_well_formed(content->typed_payloads, true) ||
           error_set(error, ERROR_INVALID, "typed payloads' names and type URLs must be UTF-8");
}

void content_encode(const struct priority_content *content, struct buffer *out)
{
    wire_put_varint(out, content->is_json);
    wire_put_bytes(out, content->description);
    wire_put_bytes(out, content->metadata);
    wire_put_bytes(out, content->typed_payloads);
    buffer_append(out, content->payload);
}

bool content_decode(struct slice bytes, struct priority_content *content)
{
    struct wire_reader reader = {.rest = bytes};
    content->is_json = wire_get_varint(&reader) == 1;
    content->description = wire_get_bytes(&reader);
    content->metadata = wire_get_bytes(&reader);
    content->typed_payloads = wire_get_bytes(&reader);
    content->payload = reader.rest;
    return !reader.failed;
}

static bool overlay_part(struct slice *part, struct slice newer)
{
    if (newer.size == 0 || slice_equal(*part, newer))
        return false;
    *part = newer;
    return true;
}

bool content_overlay(struct priority_content *content, const struct priority_content *newer)
{
    bool has_changed = overlay_part(&content->payload, newer->payload);
    if (has_changed)
        content->is_json = newer->is_json;
    has_changed |= overlay_part(&content->description, newer->description);
    has_changed |= overlay_part(&content->metadata, newer->metadata);
    has_changed |= overlay_part(&content->typed_payloads, newer->typed_payloads);
    return has_changed;
}
