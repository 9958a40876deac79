/* headers.h: a message's headers, as one run of bytes. Each is three byte strings: its name, its
 * type and its value. Plain text, which is UTF-8, has an empty type. */
#pragma once

#include "base/error.h"
#include "base/units.h"
#include "base/wire.h"

#define HEADERS_MAX_BYTES (16 * KIB) /* of names, types and values together */

enum {
    HEADERS_MAX_COUNT = 64,
};

struct header {
    struct slice name;
    struct slice type;
    struct slice value;
};

void headers_put(struct buffer *headers, const struct header *header);

/* False at the end. */
bool headers_next(struct wire_reader *headers, struct header *header);

bool headers_have(struct slice headers, struct slice name);

/* Appends those of `headers` that a client could have sent, which leaves out the broker's own. */
void headers_put_clients(struct buffer *out, struct slice headers);

/* Whether a client may send these. Fails with ERROR_INVALID. */
bool headers_check(struct slice headers, struct error *error);
