/* utf8.h: what counts as UTF-8 (RFC 3629). Unlike GLib's check, this one allows U+0000. */
#pragma once

#include "base/slice.h"

#define UTF8_REPLACEMENT SLICE("\xef\xbf\xbd")

/* The size of the valid character that `bytes` begins with, or 0. */
size_t utf8_character_size(struct slice bytes);

bool utf8_is_valid(struct slice bytes);
