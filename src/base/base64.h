/* base64.h: the standard alphabet, padded (RFC 4648). */
#pragma once

#include "base/buffer.h"

void base64_append(struct buffer *out, struct slice bytes);

/* Decodes `text` into `room`, which must be as large as `text` and may be `text` itself. Fails,
 * writing nothing, on missing padding or on any byte outside the alphabet, whitespace included. */
bool base64_decode(struct slice text, char *room, struct slice *bytes);
