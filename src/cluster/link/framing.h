/* framing.h: what a proven connection carries. A frame is the size of its body (four bytes,
 * little-endian), its kind (one byte), and the body. */
#pragma once

#include "base/buffer.h"

enum {
    FRAMING_HEADER_BYTES = 5,
};

enum framing_kind {
    FRAMING_PING,
    FRAMING_CONTENT,      /* a piece of libraft's stream, a question or an answer */
    FRAMING_CALL_BACK,    /* asks for a connection with PURPOSE_RAFT_BACK */
    FRAMING_LISTENING,    /* the body is one byte: a channel that the sender now listens to */
    FRAMING_CHANNEL = 16, /* plus the channel */
};

struct framing_frame {
    unsigned kind;
    struct slice body;
};

void framing_append(struct buffer *out, unsigned kind, struct slice head, struct slice body);

enum framing_outcome {
    FRAMING_WHOLE,
    FRAMING_NEEDS_MORE,
    FRAMING_TOO_LARGE,
};

/* Takes the next frame from `input`, with no copy if it is all there. Otherwise `partial` gathers
 * it, and grows only by what has arrived. The frame lasts until `input` or `partial` changes. */
enum framing_outcome framing_take(struct slice *input, struct buffer *partial,
                                  struct framing_frame *frame);
