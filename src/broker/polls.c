#include "broker/polls.h"

#include "broker/node.h"

static void on_deadline(struct timer *timer)
{
    struct command *command = CONTAINER_OF(timer, struct command, progress.deadline);
    command->progress.wait_is_over = true;
    if (command->progress.parked)
        command_finish(command);
}

bool polls_park(struct command *command, struct local_topic *topic)
{
    struct command_progress *progress = &command->progress;
    const struct consume *consume = &command->consume;
    struct broker *broker = topic->broker;
    if (consume->wait_ms == 0 || progress->wait_is_over || broker->phase != BROKER_SERVING)
        return false;

    if (!timer_is_running(&progress->deadline)) {
        progress->deadline.fire = on_deadline;
        timer_start(broker->runtime, &progress->deadline, consume->wait_ms);
    }
    struct list *queue = consume->partition == ANY_PARTITION
                             ? &topic->polls
                             : &local_topic_partition(topic, consume->partition)->pinned_polls;
    list_append(queue, &progress->waiter.link);
    progress->parked = true;
    topic->poll_count++;
    broker->waiting_polls++;

    /* It may have passed over a message: while it waited for the store, or for want of memory. */
    if (progress->started || !broker_can_gather(broker))
        polls_wake(topic);
    return true;
}

static void unpark(struct command *command, struct local_topic *topic)
{
    waiter_cancel(&command->progress.waiter);
    command->progress.parked = false;
    topic->poll_count--;
    topic->broker->waiting_polls--;
}

void polls_leave(struct command *command)
{
    struct command_progress *progress = &command->progress;
    timer_stop(progress->broker->runtime, &progress->deadline);
    struct local_topic *topic = local_topic_find(progress->broker, progress->topic_id);
    if (progress->parked)
        unpark(command, topic);
    else if (topic != NULL)
        polls_wake(topic); /* others may have been held back behind this one */
}

void polls_wake(struct local_topic *topic)
{
    if (topic->poll_count > 0)
        timer_start_this_turn(topic->broker->runtime, &topic->wake_timer, TURN_DECIDE);
}

/* Pinned polls go first, because the others have more partitions to choose from. */
static struct command *next_poll_for(const struct partition *partition)
{
    struct link *link = list_first(&partition->pinned_polls);
    if (link == NULL)
        link = list_first(&partition->topic->polls);
    return link != NULL ? command_of_waiter(link) : NULL;
}

static void serve_from(struct partition *partition)
{
    for (struct command *command; (command = next_poll_for(partition)) != NULL;) {
        if (partition_next_delivery(partition) == NO_OFFSET)
            return;
        if (!broker_can_gather(partition->topic->broker)) {
            timer_start(partition->topic->broker->runtime, &partition->topic->wake_timer, 1);
            return;
        }
        unpark(command, partition->topic);
        command->progress.first_partition = partition->index;
        command->progress.partitions_visited = 0;
        command_run(command);

        /* It is waiting for the store, as any other would. It wakes the next when it is done. */
        if (waiter_is_waiting(&command->progress.waiter) && !command->progress.parked)
            return;
    }
}

void polls_on_wake_timer(struct timer *timer)
{
    struct local_topic *topic = CONTAINER_OF(timer, struct local_topic, wake_timer);
    uint32_t count = topic->partitions->len;
    topic->consume_turn = (topic->consume_turn + 1) % count;
    for (uint32_t i = 0; i < count; i++)
        serve_from(local_topic_partition(topic, (topic->consume_turn + i) % count));
}

void polls_end_all(struct local_topic *topic)
{
    for (uint32_t i = 0; i < topic->partitions->len; i++) {
        const struct partition *partition = local_topic_partition(topic, i);
        for (struct command *command; (command = next_poll_for(partition)) != NULL;)
            command_finish(command);
    }
}
