#include "api/handout.h"

#include "base/assert.h"

void handout_begin(struct handout *handout, struct broker *broker, const struct command *consume)
{
    const GArray *found = consume->deliveries;
    if (found == NULL)
        return;
    ASSERT(handout->receipts == NULL);
    *handout =
        (struct handout){broker, consume->topic, g_new(struct receipt, found->len), found->len};
    for (size_t i = 0; i < handout->count; i++)
        handout->receipts[i] = g_array_index(found, struct delivery, i).receipt;
}

void handout_keep(struct handout *handout, size_t count)
{
    if (count >= handout->count)
        return;
    broker_release(handout->broker, handout->topic, handout->receipts + count,
                   handout->count - count);
    handout->count = count;
}

void handout_end(struct handout *handout, bool sent)
{
    if (!sent)
        handout_keep(handout, 0);
    g_free(handout->receipts);
    *handout = (struct handout){0};
}
