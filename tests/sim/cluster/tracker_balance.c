/* What must have become of every parcel once the cluster has been drained. */
#include "tracker.h"

#include <inttypes.h>

static bool exists(const struct parcel *parcel)
{
    return parcel->confirmed_tick != 0 || parcel->spots->len > 0;
}

static uint32_t count_spots(const struct parcel *parcel, const struct tracked_topic *topic)
{
    uint32_t count = 0;
    FOR_EACH (const struct spot, spot, parcel->spots)
        count += spot->topic == topic;
    return count;
}

/* The first that was seen, or NULL. */
static const struct spot *spot_in(const struct parcel *parcel, const struct tracked_topic *topic)
{
    FOR_EACH (const struct spot, spot, parcel->spots) {
        if (spot->topic == topic)
            return spot;
    }
    return NULL;
}

/* Consumers */

struct history {
    bool was_given;
    bool is_acked;
    bool may_be_acked;
    bool may_be_rejected;
    uint64_t first_ack_tick; /* NEVER for none */
};

static struct history history_of(const struct spot *spot, uint32_t reader)
{
    struct history history = {.first_ack_tick = NEVER};
    FOR_EACH (const struct ticket, ticket, spot->tickets) {
        if (ticket->reader != reader)
            continue;
        history.was_given = true;
        history.is_acked |= ticket->is_acked;
        history.may_be_acked |= ticket->is_acked || ticket->plain_ack_hopes > 0;
        history.may_be_rejected |= ticket->reject_hopes > 0;
        if (ticket->first_ack_tick != 0)
            history.first_ack_tick = MIN(history.first_ack_tick, ticket->first_ack_tick);
    }
    return history;
}

static void check_letter(const struct spot *spot, struct history history)
{
    uint32_t number = spot->parcel->number;
    CHECK(!history.is_acked, "parcel %u was acked, and became a dead letter", number);
    CHECK(history.may_be_rejected || spot->topic->can_exhaust,
          "parcel %u became a dead letter for no reason", number);
}

static void check_reader(const struct parcel *parcel, const struct tracked_topic *topic,
                         uint32_t reader)
{
    /* A letter that has been redriven is for the consumer that failed it, and for no other. */
    bool gets_one = topic->letters != NULL && reader != DEFAULT_READER;
    uint32_t given = 0;
    FOR_EACH (const struct spot, spot, parcel->spots) {
        struct history history = history_of(spot, reader);
        if (spot->topic != topic || (gets_one && !history.was_given))
            continue;
        given++;
        if (reader == DEFAULT_READER && spot->letter != NULL)
            check_letter(spot, history);
        else
            CHECK(history.may_be_acked, "parcel %u at %u:%" PRIu64 " of %s is lost to %s",
                  parcel->number, spot->partition, spot->offset, topic->name,
                  topic->readers[reader]);
    }
    CHECK(!gets_one || given == 1, "%s got parcel %u in %u places", topic->readers[reader],
          parcel->number, given);
}

static void check_copy(const struct tracker *tracker, const struct parcel *parcel,
                       const struct tracked_topic *topic)
{
    uint32_t count = count_spots(parcel, topic);
    bool is_owed = topic == parcel->home ||
                   (topic->parent == parcel->home && topic->created_tick < parcel->sent_tick);
    CHECK(count > 0 || !is_owed, "parcel %u never came to %s", parcel->number, topic->name);
    if (count == 0)
        return;
    if (topic->parent != NULL)
        sim_count(tracker->sim, TALLY_PARCEL_COPIED);
    if (topic->letters_from != NULL)
        sim_count(tracker->sim, TALLY_PARCEL_DEAD);
    if (topic->letters != NULL) {
        uint32_t letters = count_spots(parcel, topic->letters);
        CHECK(count == letters + 1, "parcel %u died %u times, and is in %s %u times",
              parcel->number, letters, topic->name, count);
        tracker->sim->tally->counts[TALLY_PARCEL_REDRIVEN] += letters;
    }
    for (uint32_t reader = topic->letters_from != NULL; reader < topic->reader_count; reader++)
        check_reader(parcel, topic, reader);
}

static void check_parcel(const struct tracker *tracker, const struct parcel *parcel)
{
    CHECK(parcel->leader == NULL || exists(parcel) == exists(parcel->leader),
          "of parcels %u and %u, which were in one batch, only one was stored",
          parcel->leader->number, parcel->number);
    if (!exists(parcel))
        return;
    if (parcel->confirmed_tick == 0)
        sim_count(tracker->sim, TALLY_PARCEL_FOUND);
    if (parcel->cause != NULL)
        sim_count(tracker->sim, TALLY_PARCEL_HANDED_OFF);
    if (tracker->disaster_tick != 0)
        sim_count(tracker->sim, TALLY_PARCEL_NEW);
    FOR_EACH (const struct tracked_topic, topic, tracker->topics) {
        if (!topic->is_deleted)
            check_copy(tracker, parcel, topic);
    }
}

/* Order */

static bool lies_before(const struct spot *one, const struct spot *other)
{
    return one->partition == other->partition && one->offset < other->offset;
}

/* Of two spots of one key in an ordered topic. */
static bool has_to_lead(const struct tracker *tracker, const struct spot *one,
                        const struct spot *other)
{
    const struct parcel *first = one->parcel;
    const struct parcel *second = other->parcel;
    if (one->topic != first->home)
        return tracked_is_ordered(first->home) &&
               lies_before(spot_in(first, first->home), spot_in(second, first->home));
    if (first->cause != NULL) {
        const struct spot *source = first->cause->spot;
        const struct spot *next = second->cause->spot;
        return source->topic == next->topic && tracked_is_ordered(source->topic) &&
               lies_before(source, next) && !parcel_is_excused(tracker, source->parcel) &&
               !parcel_is_excused(tracker, next->parcel);
    }
    if (first->sent_tick == second->sent_tick)
        return first->number < second->number && first->tries == 1 && second->tries == 1;
    return first->confirmed_tick != 0 && first->confirmed_tick < second->sent_tick;
}

static bool came_with(const struct spot *spot, const struct ticket *ticket)
{
    FOR_EACH (const struct ticket, other, spot->tickets) {
        if (other->given_tick == ticket->given_tick)
            return true;
    }
    return false;
}

static void check_pair(const struct tracker *tracker, const struct spot *one,
                       const struct spot *other)
{
    uint32_t first = one->parcel->number;
    uint32_t second = other->parcel->number;
    CHECK(one->partition == other->partition,
          "parcels %u and %u share a key, and no partition of %s", first, second, one->topic->name);
    if (has_to_lead(tracker, one, other)) {
        CHECK(lies_before(one, other), "parcel %u has overtaken parcel %u in %s", second, first,
              one->topic->name);
        sim_count(tracker->sim, TALLY_PARCEL_ORDERED);
    }
    if (!lies_before(one, other))
        return;
    FOR_EACH (const struct ticket, ticket, other->tickets)
        CHECK(history_of(one, ticket->reader).first_ack_tick < ticket->given_tick ||
                  came_with(one, ticket),
              "%s delivered parcel %u before parcel %u of its key was acked", one->topic->name,
              second, first);
}

static void check_order(const struct tracker *tracker, const struct tracked_topic *topic)
{
    g_autoptr(GPtrArray) spots = g_ptr_array_new();
    FOR_EACH (const struct parcel, parcel, tracker->parcels) {
        const struct spot *spot = spot_in(parcel, topic);
        if (spot != NULL && parcel->content.key.size > 0 && !parcel_is_excused(tracker, parcel))
            g_ptr_array_add(spots, (void *)spot);
    }
    FOR_EACH (const struct spot, one, spots) {
        FOR_EACH (const struct spot, other, spots) {
            if (one != other && slice_equal(one->parcel->content.key, other->parcel->content.key))
                check_pair(tracker, one, other);
        }
    }
}

void tracker_balance(const struct tracker *tracker)
{
    FOR_EACH (const struct parcel, parcel, tracker->parcels) {
        if (parcel->home != NULL && !parcel->home->is_deleted &&
            !parcel_is_excused(tracker, parcel))
            check_parcel(tracker, parcel);
    }
    FOR_EACH (const struct tracked_topic, topic, tracker->topics) {
        if (tracked_is_ordered(topic) && !topic->is_deleted)
            check_order(tracker, topic);
    }
}
