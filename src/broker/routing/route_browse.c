/* A browse is about one partition, so it goes whole to that partition's owner. */
#include "broker/node.h"
#include "broker/routing/route.h"

static void take_answer(struct command *command, const struct part *part)
{
    if (part->command.error.code == ERROR_MOVED && parts_await_move(command))
        return;
    command->error = part->command.error;
    command->browse.next_offset = part->command.browse.next_offset;
    part_gather(command, part);
    command_finish(command);
}

void route_browse(struct command *command, struct local_topic *topic)
{
    g_autoptr(part_handle) answered = parts_take(command);
    if (answered != NULL) {
        take_answer(command, answered);
        return;
    }
    uint32_t index = command->browse.partition;
    if (!command->progress.is_routed && !local_topic_is_elsewhere(topic, index)) {
        browse_run(command, topic);
        return;
    }
    command_drop_deliveries(command); /* the partition may have left while it was being read */
    struct part *part = part_create(command, local_topic_partition(topic, index)->owner);
    part->command.browse = command->browse;
    part_send(part, PART_TIMEOUT_MS);
}
