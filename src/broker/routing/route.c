#include "broker/routing/route.h"

#include "broker/node.h"

typedef void command_step(struct command *command, struct local_topic *topic);

static const struct {
    command_step *run;
    command_step *route;
} kinds[COMMAND_KIND_END] = {
    [COMMAND_PRODUCE] = {produce_run, route_produce},
    [COMMAND_CONSUME] = {consume_run, route_consume},
    [COMMAND_SETTLE] = {settle_run, route_settle},
    [COMMAND_BROWSE] = {browse_run, route_browse},
    [COMMAND_DESCRIBE] = {describe_run, route_describe},
    [COMMAND_SCHEDULED] = {scheduled_run, route_scheduled},
    [COMMAND_REDRIVE] = {redrive_run, route_redrive},
    [COMMAND_PENDING] = {pending_run, route_pending},
    [COMMAND_TAIL] = {tail_run, route_tail},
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
