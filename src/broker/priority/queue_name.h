/* queue_name.h: a queue's name is split at its first "::", for audit records and metrics alone. */
#pragma once

#include "base/slice.h"

struct queue_name {
    struct slice prefix; /* all of a name that is not split */
    struct slice suffix;
};

static inline struct queue_name queue_name_split(struct slice name)
{
    const char *mark = memmem(name.data, name.size, "::", 2);
    if (mark == NULL)
        return (struct queue_name){.prefix = name};
    size_t size = (size_t)(mark - name.data);
    return (struct queue_name){slice_of(name.data, size), slice_after(name, size + 2)};
}
