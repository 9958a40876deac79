#include "api/native/members.h"

#include "base/assert.h"

static int append_piece(const char *piece, size_t size, void *out)
{
    buffer_append(out, slice_of(piece, size));
    return 0;
}

void members_append_document(struct buffer *out, json_t *document)
{
    int result = json_dump_callback(document, append_piece, out, JSON_COMPACT);
    ASSERT(result == 0);
    json_decref(document);
}
