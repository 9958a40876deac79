#include "api/native/handout.h"

/* Outlives the call whose leases it gives back. */
struct release {
    struct command command;
    char topic[TOPIC_MAX_NAME_BYTES];
    struct settlement items[];
};

static void free_release(struct command *command)
{
    command_clear(command);
    g_free(CONTAINER_OF(command, struct release, command));
}

/* Gives back the leases from `first` on. If this fails, they lapse in their own time. It is the
 * node's own doing and has no caller, since the user may have lost the right to consume by now. */
static void release_from(struct handout *handout, struct call *call, size_t first)
{
    struct broker *broker = call->api->options.broker;
    size_t count = handout->count - first;
    handout->count = first;
    if (count == 0 || !broker_is_ready(broker))
        return;

    struct release *release = g_malloc0(sizeof *release + count * sizeof release->items[0]);
    for (size_t i = 0; i < count; i++)
        release->items[i] =
            (struct settlement){.receipt = handout->receipts[first + i], .action = SETTLE_RELEASE};
    struct slice topic = call->command.topic;
    ASSERT(topic.size <= sizeof release->topic);
    release->command.kind = COMMAND_SETTLE;
    release->command.topic = slice_of(memcpy(release->topic, topic.data, topic.size), topic.size);
    release->command.settle = (struct settle){.items = release->items, .count = count};
    release->command.done = free_release;
    broker_submit(broker, &release->command);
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
