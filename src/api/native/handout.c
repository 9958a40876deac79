#include "api/native/handout.h"

/* Gives back the leases from `first` on. */
static void release_from(struct handout *handout, struct call *call, size_t first)
{
    if (first < handout->count)
        broker_release(call->api->options.broker, call->command.topic, handout->receipts + first,
                       handout->count - first);
    handout->count = first;
}

void handout_write(struct handout *handout, struct call *call, struct message_style style)
{
    const GArray *found = call->command.deliveries;
    if (found == NULL)
        return;
    const struct delivery *deliveries = (const void *)found->data;
    ASSERT(handout->receipts == NULL);
    *handout = (struct handout){g_new(struct receipt, found->len), found->len};
    for (size_t i = 0; i < handout->count; i++)
        handout->receipts[i] = deliveries[i].receipt;
    release_from(handout, call,
                 message_json_append(&call->request->answer, style, deliveries, found->len));
}

void handout_end(struct handout *handout, struct call *call, bool sent)
{
    if (!sent)
        release_from(handout, call, 0);
    g_free(handout->receipts);
    *handout = (struct handout){0};
}
