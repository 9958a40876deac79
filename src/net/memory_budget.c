#include "net/memory_budget.h"

bool memory_share_may_grow(struct memory_share *share, uint64_t extra_bytes, struct error *error)
{
    struct memory_budget *budget = share->budget;
    uint64_t wanted_bytes = share->bytes + extra_bytes;
    uint64_t reserved_bytes = wanted_bytes > MEMORY_SMALL_BYTES ? budget->limit_bytes / 8 : 0;
    if (wanted_bytes <= MEMORY_TINY_BYTES ||
        budget->used_bytes + extra_bytes <= budget->limit_bytes - reserved_bytes)
        return true;
    budget->refusals_total++;
    return error_set(error, ERROR_BUSY,
                     "the node has no memory to spare for a request or an answer this large: "
                     "retry in a moment, or use smaller batches");
}
