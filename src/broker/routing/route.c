#include "broker/routing/route.h"

#include "broker/node.h"

typedef void command_step(struct command *command, struct local_topic *topic);

static const struct {
    command_step *run;
    command_step *route;
    bool (*take_stock)(struct command *command); /* NULL if its parts touch no other topic */
} kinds[COMMAND_KIND_END] = {
    [COMMAND_PRODUCE] = {produce_run, route_produce, route_produce_take_stock},
    [COMMAND_CONSUME] = {consume_run, route_consume, NULL},
    [COMMAND_SETTLE] = {settle_run, route_settle, route_settle_take_stock},
    [COMMAND_BROWSE] = {browse_run, route_browse, NULL},
    [COMMAND_DESCRIBE] = {describe_run, route_describe, NULL},
    [COMMAND_SCHEDULED] = {scheduled_run, route_scheduled, NULL},
    [COMMAND_REDRIVE] = {redrive_run, route_redrive, route_redrive_take_stock},
    [COMMAND_PENDING] = {pending_run, route_pending, NULL},
    [COMMAND_TAIL] = {tail_run, route_tail, NULL},
    [COMMAND_PRIORITY] = {priority_run, route_priority, NULL},
};

void route_command(struct command *command, struct local_topic *topic)
{
    const struct command_progress *progress = &command->progress;
    bool is_alone = !broker_has_company(topic->broker) && local_topic_is_all_here(topic) &&
                    !progress->is_routed;
    if (is_alone || command_is_part(command))
        kinds[command->kind].run(command, topic);
    else
        kinds[command->kind].route(command, topic);
}

bool route_take_stock(struct command *command)
{
    if (command->progress.is_routed && kinds[command->kind].take_stock != NULL)
        return kinds[command->kind].take_stock(command);
    return command->progress.has_decided;
}
