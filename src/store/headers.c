#include "store/headers.h"

#include "base/ascii.h"
#include "base/utf8.h"

#include <glib.h>
#include <inttypes.h>

#define RESERVED_PREFIX SLICE("dray-")

void headers_put(struct buffer *headers, const struct header *header)
{
    wire_put_bytes(headers, header->name);
    wire_put_bytes(headers, header->type);
    wire_put_bytes(headers, header->value);
}

bool headers_next(struct wire_reader *headers, struct header *header)
{
    if (!wire_has_more(headers))
        return false;
    header->name = wire_get_bytes(headers);
    header->type = wire_get_bytes(headers);
    header->value = wire_get_bytes(headers);
    return !headers->failed;
}

bool headers_have(struct slice headers, struct slice name)
{
    struct wire_reader reader = {.rest = headers};
    for (struct header header; headers_next(&reader, &header);) {
        if (slice_equal(header.name, name))
            return true;
    }
    return false;
}

static bool is_reserved(struct slice name)
{
    struct slice start = slice_of(name.data, MIN(name.size, RESERVED_PREFIX.size));
    return ascii_equal_ignoring_case(start, RESERVED_PREFIX);
}

void headers_put_clients(struct buffer *out, struct slice headers)
{
    struct wire_reader reader = {.rest = headers};
    for (struct header header; headers_next(&reader, &header);) {
        if (!is_reserved(header.name))
            headers_put(out, &header);
    }
}

static bool check_limits(struct slice headers, struct error *error)
{
    size_t count = 0;
    size_t bytes = 0;
    struct wire_reader reader = {.rest = headers};
    for (struct header header; count <= HEADERS_MAX_COUNT && headers_next(&reader, &header);) {
        count++;
        bytes += header.name.size + header.type.size + header.value.size;
    }
    return (count <= HEADERS_MAX_COUNT && bytes <= HEADERS_MAX_BYTES) ||
           error_set(error, ERROR_INVALID,
                     "headers are over the limit: send at most %d, of %" PRIu64 " bytes in all",
                     HEADERS_MAX_COUNT, HEADERS_MAX_BYTES);
}

static bool check_header(const struct header *header, struct slice later, struct error *error)
{
    if (header->name.size == 0)
        return error_set(error, ERROR_INVALID, "headers need names, and one has none");
    if (is_reserved(header->name))
        return error_set(error, ERROR_INVALID,
                         "headers whose names begin dray- are the broker's own: rename %.*s",
                         SLICE_FORMAT(header->name));
    if (!utf8_is_valid(header->name) || (header->type.size == 0 && !utf8_is_valid(header->value)))
        return error_set(error, ERROR_INVALID, "headers must be UTF-8, and %.*s is not",
                         SLICE_FORMAT(header->name));
    return !headers_have(later, header->name) ||
           error_set(error, ERROR_INVALID, "headers must differ in name, and %.*s is repeated",
                     SLICE_FORMAT(header->name));
}

bool headers_check(struct slice headers, struct error *error)
{
    if (!check_limits(headers, error))
        return false;
    struct wire_reader reader = {.rest = headers};
    for (struct header header; headers_next(&reader, &header);) {
        if (!check_header(&header, reader.rest, error))
            return false;
    }
    return true;
}
