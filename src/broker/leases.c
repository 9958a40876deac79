#include "broker/leases.h"

#include "broker/node.h"
#include "broker/polls.h"
#include "broker/retention.h"

enum {
    LAPSES_PER_TURN = 256,
    NO_ROOM_DELAY_MS = 20,
    /* Deadlines are on the wall clock, which may step past one while the timer sleeps. */
    MAX_SLEEP_MS = 1000,
};

uint64_t leases_length_ms(const struct partition *partition, uint64_t requested_ms)
{
    ASSERT(requested_ms <= COMMAND_MAX_LEASE_MS);
    return requested_ms > 0 ? requested_ms
                            : partition_setting(partition, TOPIC_VISIBILITY_TIMEOUT_MS);
}

void leases_note_settled(struct partition *partition)
{
    partition->may_have_dead_space = true;
    retention_note_settle(partition->topic);
}

static void apply_action(struct partition *partition, const struct settlement *settlement,
                         uint64_t now_ms)
{
    struct consumer_event event = {.offset = settlement->receipt.offset};
    switch (settlement->action) {
    case SETTLE_ACK:
        event.kind = CONSUMER_SETTLE;
        partition->topic->totals.acked++;
        leases_note_settled(partition);
        break;
    case SETTLE_NACK:
        event.kind = CONSUMER_RETURN;
        partition->topic->totals.nacked++;
        break;
    case SETTLE_RELEASE:
        event.kind = CONSUMER_RELEASE;
        break;
    case SETTLE_EXTEND:
        event.kind = CONSUMER_EXTEND;
        event.deadline_ms = now_ms + leases_length_ms(partition, settlement->lease_ms);
        break;
    }
    partition_decide(partition, &event);
    if (event.kind == CONSUMER_EXTEND)
        leases_watch(partition); /* the new deadline may be the earlier one */
}

void leases_settle(struct local_topic *topic, struct settlement *settlement, uint64_t now_ms)
{
    struct receipt receipt = settlement->receipt;
    settlement->settled = false;
    if (receipt.partition >= topic->partitions->len)
        return;
    struct partition *partition = local_topic_partition(topic, receipt.partition);
    if (!consumer_holds(&partition->consumer, receipt.offset, receipt.nonce, now_ms))
        return;
    apply_action(partition, settlement, now_ms);
    settlement->settled = true;
    polls_wake(topic);
}

/* A refusal waits for the commit too: it may rest on another's ack that is not yet durable. */
void settle_run(struct command *command, struct local_topic *topic)
{
    ASSERT(command->settle.count <= COMMAND_MAX_ITEMS);
    if (!command_admit(command, NEED_SETTLING))
        return;
    uint64_t now_ms = runtime_wall_ms(topic->broker->runtime);
    for (size_t i = 0; i < command->settle.count; i++)
        leases_settle(topic, &command->settle.items[i], now_ms);
    command_finish_when_durable(command);
}

void leases_watch(struct partition *partition)
{
    uint64_t deadline_ms = consumer_next_deadline_ms(&partition->consumer);
    if (deadline_ms != NEVER)
        timer_start_by_wall(partition->topic->broker->runtime, &partition->lapse_timer, deadline_ms,
                            MAX_SLEEP_MS);
}

static void return_lapsed(struct partition *partition)
{
    uint64_t now_ms = runtime_wall_ms(partition->topic->broker->runtime);
    for (int i = 0; i < LAPSES_PER_TURN; i++) {
        uint64_t offset = consumer_lapsed(&partition->consumer, now_ms);
        if (offset == NO_OFFSET)
            return;
        partition_decide(partition,
                         &(struct consumer_event){.kind = CONSUMER_RETURN, .offset = offset});
        partition->topic->totals.lapsed++;
        polls_wake(partition->topic);
    }
}

void leases_on_timer(struct timer *timer)
{
    struct partition *partition = CONTAINER_OF(timer, struct partition, lapse_timer);
    struct broker *broker = partition->topic->broker;
    if (broker->phase != BROKER_SERVING)
        return;
    if (!store_has_room(broker->store, NEED_SETTLING)) {
        timer_start(broker->runtime, timer, NO_ROOM_DELAY_MS);
        return;
    }
    return_lapsed(partition);
    leases_watch(partition);
}
