/* headers.h: a message's headers, as one run of bytes. Each is three byte strings: its name, its
 * type and its value. Plain text, which is UTF-8, has an empty type. The others are SQS's:
 * `Number` and `Binary`, and those two and `String` with a dot and a label. Only a Binary value
 * need not be UTF-8. */
#pragma once

#include "base/error.h"
#include "base/units.h"
#include "base/wire.h"

#define HEADERS_MAX_BYTES (16 * KIB) /* of names, types and values together */

#define HEADER_PLAIN_TYPE SLICE("String") /* what clients call the empty type */
#define HEADER_TRACE_NAME SLICE("aws.trace-header")

enum {
    HEADERS_MAX_COUNT = 64,
    HEADER_MAX_TYPE_BYTES = 256,
    HEADER_MAX_TRACE_BYTES = 4096,
};

struct header {
    struct slice name;
    struct slice type;
    struct slice value;
};

enum header_kind {
    HEADER_TEXT,
    HEADER_NUMBER,
    HEADER_BINARY,
    HEADER_UNKNOWN, /* the type is not valid */
};

enum header_kind header_kind(struct slice type);

/* Whether only the broker may give a header this name. */
bool header_is_reserved(struct slice name);

void headers_put(struct buffer *headers, const struct header *header);

/* False at the end. */
bool headers_next(struct wire_reader *headers, struct header *header);

bool headers_have(struct slice headers, struct slice name);

/* Of names, types and values together. The second counts as SQS does: plain text's type has its
 * name, and a trace header that SQS would take is free. */
size_t headers_size(struct slice headers);
size_t headers_size_as_attributes(struct slice headers);

/* Appends those of `headers` that a client could have sent, which leaves out the broker's own. */
void headers_put_clients(struct buffer *out, struct slice headers);

/* Whether a client may send these. Fails with ERROR_INVALID. */
bool headers_check(struct slice headers, uint64_t max_bytes, struct error *error);
