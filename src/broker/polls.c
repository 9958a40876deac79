#include "broker/polls.h"

#include "broker/node.h"
#include "broker/window.h"

static struct list *queue_for(const struct consume *consume, struct local_consumer *consumer)
{
    if (window_is_full(consume->window))
        return &consume->window->held_back;
    if (consume->partition == ANY_PARTITION)
        return &consumer->polls;
    return &local_consumer_reading(consumer, consume->partition)->pinned_polls;
}

bool polls_park(struct command *command, struct local_consumer *consumer)
{
    struct broker *broker = consumer->topic->broker;
    if (!command_park(command, queue_for(&command->consume, consumer), command->consume.wait_ms))
        return false;
    if (consumer->poll_count++ == 0)
        list_append(&consumer->topic->polled_consumers, &consumer->in_polled);
    broker->waiting_polls++;

    /* It may have passed over a message: while it waited for the store, or for want of memory. */
    if (command->progress.started || !broker_can_gather(broker))
        polls_wake(consumer);
    return true;
}

void polls_requeue(struct command *command, struct local_consumer *consumer)
{
    list_append(queue_for(&command->consume, consumer), &command->progress.waiter.link);
    polls_wake(consumer);
}

static void unpark(struct command *command, struct local_consumer *consumer)
{
    command_unpark(command);
    if (--consumer->poll_count == 0)
        link_remove(&consumer->in_polled);
    consumer->topic->broker->waiting_polls--;
}

void polls_leave(struct command *command)
{
    link_remove(&command->progress.in_gatherers);
    struct local_consumer *consumer = command_consumer(command);
    if (consumer == NULL)
        return;
    local_consumer_note_use(consumer);
    if (command->progress.parked)
        unpark(command, consumer);
    else
        polls_wake(consumer); /* others may have been held back behind this one */
}

void polls_wake(struct local_consumer *consumer)
{
    if (consumer->poll_count > 0)
        timer_start_this_turn(consumer->topic->broker->runtime, &consumer->wake_timer, TURN_DECIDE);
}

/* Pinned polls go first, because the others have more partitions to choose from. */
static struct command *next_poll_for(const struct reading *reading)
{
    struct link *link = list_first(&reading->pinned_polls);
    if (link == NULL)
        link = list_first(&reading->consumer->polls);
    return link != NULL ? command_of_waiter(link) : NULL;
}

static void serve_from(struct reading *reading)
{
    struct broker *broker = reading->partition->topic->broker;
    for (struct command *command; (command = next_poll_for(reading)) != NULL;) {
        struct command_progress *progress = &command->progress;
        if (reading_next_offset(reading) == NO_OFFSET)
            return;
        if (!broker_can_gather(broker)) {
            timer_start(broker->runtime, &reading->consumer->wake_timer, 1);
            return;
        }
        unpark(command, reading->consumer);
        progress->first_partition = reading->partition->index;
        progress->partitions_visited = 0;
        command_run(command);

        /* It is waiting for the store, as any other would. It wakes the next when it is done. */
        if (waiter_is_waiting(&progress->waiter) && !progress->parked && !progress->has_decided)
            return;
    }
}

void polls_on_wake_timer(struct timer *timer)
{
    struct local_consumer *consumer = CONTAINER_OF(timer, struct local_consumer, wake_timer);
    uint32_t count = consumer->readings->len;
    consumer->consume_turn = (consumer->consume_turn + 1) % count;
    for (uint32_t i = 0; i < count; i++)
        serve_from(local_consumer_reading(consumer, (consumer->consume_turn + i) % count));
}

void polls_end_all(struct local_consumer *consumer)
{
    command_finish_parked(&consumer->polls);
    for (uint32_t i = 0; i < consumer->readings->len; i++)
        command_finish_parked(&local_consumer_reading(consumer, i)->pinned_polls);
    LIST_FOR_EACH (link, &consumer->windows)
        command_finish_parked(&CONTAINER_OF(link, struct lease_window, in_consumer)->held_back);
}
