/* uuid.h: a UUID's usual text (RFC 9562). */
#pragma once

#include <stdint.h>

enum {
    UUID_BYTES = 16,
};

/* Lower-case hex with dashes, and a terminator. */
struct uuid_text {
    char text[37];
};

struct uuid_text uuid_text(const uint8_t uuid[static UUID_BYTES]);
