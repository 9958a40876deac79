/* text.h: showing bytes that someone else chose. */
#pragma once

#include "base/buffer.h"

/* Appends `bytes` as UTF-8 that is safe for a terminal or a log line. Each byte of a control code,
 * a line break, a direction override or invalid UTF-8 becomes \xNN. */
void text_append_printable(struct buffer *out, struct slice bytes);
