/* json_write.h: JSON strings and numbers for the message path. */
#pragma once

#include "base/buffer.h"

/* Appends `bytes` as a quoted string. The result is valid JSON whatever they are: each byte that is
 * not part of valid UTF-8 becomes U+FFFD. */
void json_write_string(struct buffer *out, struct slice bytes);

/* Appends a finite number, in few digits that read back as exactly that. */
void json_write_double(struct buffer *out, double number);
