/* members.h: shorthand for adding to the Jansson documents that describe topics, consumers and
 * users. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>
#include <stdint.h>

/* As compact JSON. Takes the reference to `document`. */
void members_append_document(struct buffer *out, json_t *document);

static inline void members_set_number(json_t *object, const char *field, uint64_t number)
{
    json_object_set_new(object, field, json_integer((json_int_t)number));
}

/* Leaves the field out if `text` is NULL. */
static inline void members_set_text(json_t *object, const char *field, const char *text)
{
    if (text != NULL)
        json_object_set_new(object, field, json_string(text));
}
