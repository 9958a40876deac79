/* headers_json.h: headers as the native API has them, in its answers and in its batches. */
#pragma once

#include "base/buffer.h"

/* Appends the members `headers` and `header_types`, each after a comma and only if it is not
 * empty. Plain text has no type there, and a Binary value is base64. */
void headers_json_append(struct buffer *out, struct slice headers);
