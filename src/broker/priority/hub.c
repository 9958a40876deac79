#include "broker/node.h"
#include "broker/priority/progress.h"
#include "broker/routing/route.h"

static void run_waiting(struct priority_hub *hub)
{
    struct list waiting;
    list_init(&waiting);
    list_append_all(&waiting, &hub->waiting);
    while (waiter_resume_first(&waiting))
        continue;
}

static void on_review(struct timer *timer)
{
    struct broker *broker = CONTAINER_OF(timer, struct broker, priority.review);
    run_waiting(&broker->priority);
    pull_lines_wake_all(broker);
}

void priority_hub_review(struct broker *broker)
{
    timer_start_this_turn(broker->runtime, &broker->priority.review, TURN_DECIDE);
}

void priority_hub_hold(struct command *command)
{
    struct broker *broker = command->progress.broker;
    if (broker->phase == BROKER_SERVING) {
        list_append(&broker->priority.waiting, &command->progress.waiter.link);
        return;
    }
    error_set(&command->error, ERROR_UNAVAILABLE,
              "the node is stopping; nothing was done, so try again");
    command_finish(command);
}

void priority_hub_end_waits(struct broker *broker)
{
    run_waiting(&broker->priority);
    pull_lines_end_all(broker);
    LIST_FOR_EACH_OF (struct command, progress.membership, command, &broker->running_commands) {
        if (command->kind == COMMAND_PRIORITY)
            route_priority_end_wait(command);
    }
}

/* The topic */

static void on_enabled(struct command *enabling)
{
    struct broker *broker = enabling->progress.broker;
    struct priority_hub *hub = &broker->priority;
    bool is_enabled = local_topic_find(broker, PRIORITY_TOPIC_ID) != NULL;
    for (struct link *link; !is_enabled && (link = list_first(&hub->waiting)) != NULL;) {
        struct command *command = command_of_waiter(link);
        error_set(&command->error,
                  enabling->error.code == ERROR_DISK_FULL ? ERROR_DISK_FULL : ERROR_UNAVAILABLE,
                  "priority queues cannot be set up for their first use, so nothing was done: %s",
                  enabling->error.message);
        command_finish(command);
    }
    command_clear(enabling);
    g_free(g_steal_pointer(&hub->enabling));
}

void priority_hub_enable(struct command *command)
{
    struct broker *broker = command->progress.broker;
    struct priority_hub *hub = &broker->priority;
    priority_hub_hold(command);
    if (hub->enabling != NULL || broker->phase != BROKER_SERVING)
        return;
    hub->enabling = g_new0(struct command, 1);
    hub->enabling->kind = COMMAND_ADMINISTER;
    hub->enabling->administer.change.action = CATALOG_ENABLE_PRIORITY;
    hub->enabling->done = on_enabled;
    broker_submit(broker, hub->enabling);
}

/* Its life */

void priority_hub_init(struct broker *broker)
{
    struct priority_hub *hub = &broker->priority;
    list_init(&hub->waiting);
    hub->review.fire = on_review;
    pull_lines_init(broker);
    priority_figures_init(&hub->figures);
    survey_init(&hub->survey, broker);
}

void priority_hub_clear(struct broker *broker)
{
    struct priority_hub *hub = &broker->priority;
    timer_stop(broker->runtime, &hub->review);
    pull_lines_clear(broker);
    trail_clear(&hub->trail);
    priority_figures_clear(&hub->figures);
    chore_stop(&hub->survey.chore);
}
