#include "cluster/link/framing.h"

#include "base/assert.h"
#include "base/wire.h"
#include "broker/peers.h"

#include <glib.h>

enum {
    KIND_OFFSET = 4,
};

void framing_append(struct buffer *out, unsigned kind, struct slice head, struct slice body)
{
    size_t size = head.size + body.size;
    ASSERT(size <= PEERS_MAX_FRAME_BYTES);
    buffer_reserve(out, FRAMING_HEADER_BYTES + size);
    char *header = buffer_extend(out, FRAMING_HEADER_BYTES);
    wire_store_u32(header, (uint32_t)size);
    header[KIND_OFFSET] = (char)kind;
    buffer_append(out, head);
    buffer_append(out, body);
}

/* Whether `partial` now has at least `size` bytes. */
static bool gather(struct buffer *partial, size_t size, struct slice *input)
{
    size_t count = partial->size < size ? MIN(size - partial->size, input->size) : 0;
    buffer_append(partial, slice_of(input->data, count));
    *input = slice_after(*input, count);
    return partial->size >= size;
}

enum framing_outcome framing_take(struct slice *input, struct buffer *partial,
                                  struct framing_frame *frame)
{
    const char *start = input->data;
    bool is_split = partial->size > 0 || input->size < FRAMING_HEADER_BYTES;
    if (is_split && !gather(partial, FRAMING_HEADER_BYTES, input))
        return FRAMING_NEEDS_MORE;
    size_t body_size = wire_load_u32(is_split ? partial->data : start);
    if (body_size > PEERS_MAX_FRAME_BYTES)
        return FRAMING_TOO_LARGE;

    size_t size = FRAMING_HEADER_BYTES + body_size;
    if (!is_split && size <= input->size) {
        *input = slice_after(*input, size);
    } else if (gather(partial, size, input)) {
        start = partial->data;
        partial->size = 0;
    } else {
        return FRAMING_NEEDS_MORE;
    }
    frame->kind = (uint8_t)start[KIND_OFFSET];
    frame->body = slice_of(start + FRAMING_HEADER_BYTES, body_size);
    return FRAMING_WHOLE;
}
