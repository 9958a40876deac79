/* json_write.h: JSON strings for the message path. */
#pragma once

#include "base/buffer.h"

/* Appends `bytes` as a quoted string. The result is valid JSON whatever they are: each byte that is
 * not part of valid UTF-8 becomes U+FFFD. */
void json_write_string(struct buffer *out, struct slice bytes);
