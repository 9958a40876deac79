#include "broker/moves/moves.h"

#include "broker/moves/arrival.h"
#include "broker/moves/departure.h"

#include <inttypes.h>

static uint64_t move_epoch(const struct placement *placement)
{
    return placement->target != 0 ? placement->target_epoch : placement->epoch;
}

bool mover_locate(const struct mover *mover, struct move_id move, struct move_site *site)
{
    const struct local_topic *topic = local_topic_find(mover->broker, move.partition.topic_id);
    site->placement = catalog_find_placement(mover->broker->catalog, move.partition);
    if (topic == NULL || site->placement == NULL || !placement_is_moving(site->placement) ||
        move_epoch(site->placement) != move.epoch || !broker_is_deciding(mover->broker))
        return false;
    site->partition = local_topic_partition(topic, move.partition.index);
    return true;
}

bool mover_has_leader(const struct mover *mover)
{
    struct consensus *consensus = mover->broker->options.consensus;
    return consensus->leader(consensus) != 0;
}

void mover_propose(struct mover *mover, struct move_id move, enum catalog_action action)
{
    struct catalog_change change = {.action = action,
                                    .topic_id = move.partition.topic_id,
                                    .move = {move.partition.index, move.epoch}};
    if (mover_has_leader(mover))
        proposals_try(mover->broker, &change);
}

void mover_log(const struct mover *mover, struct partition_id partition, enum log_level level,
               const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    const struct catalog_topic *topic = catalog_find_id(mover->broker->catalog, partition.topic_id);
    log_write(mover->broker->runtime->logger, level, "topic %s, partition %" PRIu32 ": %s",
              topic != NULL ? topic->name : "(deleted)", partition.index, text);
}

static void review(struct timer *timer)
{
    struct mover *mover = CONTAINER_OF(timer, struct mover, review_timer);
    struct broker *broker = mover->broker;
    if (broker->phase != BROKER_SERVING)
        return;
    for (struct partition_id place = {0}; catalog_next_move(broker->catalog, &place);) {
        const struct placement *placement = catalog_find_placement(broker->catalog, place);
        struct move_id move = {place, move_epoch(placement)};
        if (placement_source(placement) == broker->options.node_id)
            departure_find_or_add(mover, move);
        if (placement_destination(placement) == broker->options.node_id)
            arrival_begin(mover, move, placement);
    }
    departures_review(mover);
    arrivals_review(mover);
    quarantine_review(&mover->quarantine);
}

void moves_review(struct broker *broker)
{
    timer_start_this_turn(broker->runtime, &broker->mover->review_timer, TURN_DECIDE);
}

void moves_note_stray(const struct partition *partition)
{
    quarantine_add(&partition->topic->broker->mover->quarantine,
                   (struct partition_id){partition->topic->id, partition->index});
}

void moves_report(const struct broker *broker, struct node_status *status)
{
    status->moves = g_array_new(FALSE, FALSE, sizeof(struct move_report));
    LIST_FOR_EACH_OF (struct arrival, in_mover, arrival, &broker->mover->arrivals) {
        if (!arrival->is_over)
            g_array_append_val(status->moves, arrival->report);
    }
    quarantine_report(&broker->mover->quarantine, status);
}

void moves_init(struct broker *broker)
{
    struct mover *mover = broker->mover = g_new0(struct mover, 1);
    mover->broker = broker;
    mover->review_timer.fire = review;
    mover->run = runtime_random(broker->runtime);
    list_init(&mover->arrivals);
    list_init(&mover->departures);
    quarantine_init(&mover->quarantine, broker);
    calls_serve(broker, CALL_MOVE, departure_serve, mover);
}

void moves_clear(struct broker *broker)
{
    struct mover *mover = broker->mover;
    arrivals_clear(mover);
    departures_review(mover); /* which finds them all over */
    quarantine_clear(&mover->quarantine);
    timer_stop(broker->runtime, &mover->review_timer);
    g_free(mover);
}
