/* Tickets: who may be given a message, and whose settle must work or fail. */
#include "tracker.h"

static uint32_t number_of(const struct ticket *ticket)
{
    return ticket->spot->parcel->number;
}

static const char *reader_of(const struct ticket *ticket)
{
    return ticket->spot->topic->readers[ticket->reader];
}

static bool is_excused(const struct tracker *tracker, const struct ticket *ticket)
{
    return parcel_is_excused(tracker, ticket->spot->parcel);
}

static bool outlives_its_lease(const struct ticket *ticket)
{
    return tracked_has_sqs_rules(ticket->spot->topic) && !tracked_is_ordered(ticket->spot->topic);
}

/* By a settle with another receipt for its message. */
static bool may_be_disturbed(const struct ticket *ticket)
{
    if (!outlives_its_lease(ticket))
        return false;
    FOR_EACH (const struct ticket, other, ticket->spot->tickets) {
        if (other != ticket && other->reader == ticket->reader && other->tries > 0)
            return true;
    }
    return false;
}

/* Only its own time can have ended it. */
static bool is_untouched(const struct tracker *tracker, const struct ticket *ticket, uint32_t tries)
{
    return ticket->tries == tries && ticket->crashes == tracker->crashes &&
           !ticket->may_be_in_run && !ticket->spot->topic->is_deleted && !may_be_disturbed(ticket);
}

static bool is_in_time(const struct tracker *tracker, const struct ticket *ticket)
{
    return tracker_now_ms(tracker) + tracker->skew_ms < ticket->expires_ms;
}

bool ticket_is_live(const struct tracker *tracker, const struct ticket *ticket)
{
    return is_untouched(tracker, ticket, 0) && is_in_time(tracker, ticket);
}

/* A crash may undo a nack that was never confirmed, along with the lease that followed it. */
static bool supersedes(const struct tracker *tracker, const struct ticket *later,
                       const struct ticket *ticket)
{
    return later->reader == ticket->reader &&
           !(ticket->may_be_returned && ticket->crashes != tracker->crashes) &&
           (later->asked_tick > ticket->given_tick ||
            later->granted_ms > ticket->granted_ms + tracker->skew_ms);
}

void ticket_end(const struct tracker *tracker, struct ticket *ticket, uint64_t tick, bool is_ack)
{
    FOR_EACH (const struct ticket, other, ticket->spot->tickets) {
        if (other->reader != ticket->reader || is_excused(tracker, ticket))
            continue;
        CHECK(other->ended_by == 0 || (other == ticket && other->ended_by == tick),
              "%s has acked or rejected parcel %u twice", reader_of(ticket), number_of(ticket));
        CHECK(outlives_its_lease(ticket) || !supersedes(tracker, other, ticket),
              "%s was given parcel %u after its ack or reject", reader_of(ticket),
              number_of(ticket));
    }
    if (ticket->ended_by == 0)
        ticket->end_seen_tick = tracker->tick;
    ticket->ended_by = tick;
    ticket->is_acked = is_ack;
}

/* Deliveries */

/* Whether its end is sure to count as a failure: it was nacked, or left to lapse. */
static bool has_failed(const struct tracker *tracker, const struct ticket *ticket)
{
    return (ticket->is_nacked && !ticket->may_be_in_run && !outlives_its_lease(ticket)) ||
           is_untouched(tracker, ticket, 0);
}

static void check_against(const struct tracker *tracker, const struct ticket *given,
                          const struct ticket *known)
{
    uint64_t skew_ms = tracker->skew_ms;
    if (supersedes(tracker, given, known)) {
        bool may_have_raced = outlives_its_lease(known) && given->asked_tick < known->end_seen_tick;
        CHECK(known->ended_by == 0 || may_have_raced,
              "%s was given parcel %u after its ack or reject", reader_of(given), number_of(given));
        CHECK(outlives_its_lease(known) || given->granted_ms + skew_ms >= known->retry_ms,
              "%s was given parcel %u before its nack's delay was over", reader_of(given),
              number_of(given));
        CHECK(!has_failed(tracker, known) || given->deliveries > known->deliveries,
              "%s has lost count of the deliveries of parcel %u", reader_of(given),
              number_of(given));
    }
    CHECK(!is_untouched(tracker, known, 0) || !is_untouched(tracker, given, 0) ||
              known->expires_ms <= given->granted_ms + skew_ms ||
              given->expires_ms <= known->granted_ms + skew_ms,
          "%s has two valid receipts for parcel %u", reader_of(given), number_of(given));
}

static uint32_t find_reader(const struct tracked_topic *topic, struct slice name)
{
    uint32_t reader = topic->reader_count - 1;
    while (reader != DEFAULT_READER && !slice_equal(name, slice_of_string(topic->readers[reader])))
        reader--;
    return reader;
}

static uint64_t epoch_of(const struct tracker *tracker, const struct spot *spot)
{
    const struct placement *placement = catalog_find_placement(
        tracker->catalog, (struct partition_id){spot->topic->id, spot->partition});
    return placement != NULL ? placement->epoch : 0;
}

static struct ticket *take(struct tracker *tracker, const struct exchange *exchange,
                           const struct delivery *delivery)
{
    const struct consume *consume = &exchange->command->consume;
    ASSERT(consume->lease_ms > 0);
    struct spot *spot = tracker_sight(tracker, exchange->topic, delivery);
    CHECK(consume->partition == ANY_PARTITION || consume->partition == spot->partition,
          "a pinned poll got parcel %u from another partition", spot->parcel->number);
    struct ticket *ticket = g_new(struct ticket, 1);
    *ticket = (struct ticket){
        .spot = spot,
        .reader = find_reader(exchange->topic, consume->consumer),
        .receipt = delivery->receipt,
        .deliveries = delivery->deliveries,
        .asked_tick = exchange->tick,
        .given_tick = tracker->tick,
        .granted_ms = delivery->lease_expires_at_ms - consume->lease_ms,
        .expires_ms = delivery->lease_expires_at_ms,
        .crashes = exchange->crashes,
        .disturbances = exchange->disturbances,
        .epoch = epoch_of(tracker, spot),
        .may_be_in_run = consume->max_per_key > 1,
    };
    FOR_EACH (const struct ticket, known, spot->tickets) {
        if (known->reader == ticket->reader && !is_excused(tracker, ticket))
            check_against(tracker, ticket, known);
    }
    g_ptr_array_add(spot->tickets, ticket);
    sim_count(tracker->sim, TALLY_TICKET);
    return ticket;
}

void tickets_take(struct tracker *tracker, struct exchange *exchange)
{
    const struct command *command = exchange->command;
    CHECK(delivered_count(command) <= command->consume.max, "a poll got more than it asked for");
    for (guint i = 0; i < delivered_count(command); i++)
        g_ptr_array_add(exchange->tickets, take(tracker, exchange, delivered_at(command, i)));
}

/* Settles */

static void count_hope(struct ticket *ticket, const struct settlement *item, int change)
{
    if (item->action == SETTLE_ACK && item->hand_off.count == 0)
        ticket->plain_ack_hopes += (uint32_t)change;
    if (item->action == SETTLE_REJECT)
        ticket->reject_hopes += (uint32_t)change;
}

void tickets_send(struct tracker *tracker, const struct exchange *exchange)
{
    for (guint i = 0; i < exchange->tickets->len; i++) {
        struct ticket *ticket = exchange->tickets->pdata[i];
        const struct settlement *item = &exchange->command->settle.items[i];
        ticket->tries++;
        count_hope(ticket, item, 1);
        ticket->may_be_returned |= item->action == SETTLE_NACK || item->action == SETTLE_RELEASE;
        if (item->action == SETTLE_ACK && ticket->first_ack_tick == 0)
            ticket->first_ack_tick = exchange->tick;
        parcels_send(tracker, exchange, &item->hand_off, ticket);
    }
}

static bool is_stale(const struct tracker *tracker, const struct ticket *ticket, uint64_t tick)
{
    bool is_over = ticket->closed_tick != 0 && ticket->closed_tick < tick;
    FOR_EACH (const struct ticket, other, ticket->spot->tickets)
        is_over |= other->given_tick < tick && supersedes(tracker, other, ticket);
    return is_over && !is_excused(tracker, ticket);
}

static void note_success(struct tracker *tracker, const struct exchange *exchange,
                         struct ticket *ticket, const struct settlement *item)
{
    if (is_stale(tracker, ticket, exchange->tick)) {
        CHECK(outlives_its_lease(ticket), "a stale receipt for parcel %u worked",
              number_of(ticket));
        sim_count(tracker->sim, TALLY_TICKET_LATE);
    }
    if (ticket->epoch != epoch_of(tracker, ticket->spot))
        sim_count(tracker->sim, TALLY_TICKET_MOVED);
    if (is_untouched(tracker, ticket, 1) && is_in_time(tracker, ticket))
        sim_count(tracker->sim, TALLY_TICKET_LIVE);
    if (item->action != SETTLE_EXTEND)
        ticket->closed_tick = tracker->tick;
    ticket->is_nacked |= item->action == SETTLE_NACK;
    if (item->action == SETTLE_NACK && item->has_delay)
        ticket->retry_ms = exchange->sent_ms + item->delay_ms;
    if (item->action == SETTLE_ACK || item->action == SETTLE_REJECT)
        ticket_end(tracker, ticket, exchange->tick, item->action == SETTLE_ACK);
}

static void note_gone(struct tracker *tracker, const struct exchange *exchange,
                      const struct ticket *ticket)
{
    /* A node that has yet to hear of a topic or a partition takes its receipts for nonsense. */
    CHECK(!is_untouched(tracker, ticket, 1) || !is_in_time(tracker, ticket) ||
              exchange->topic != ticket->spot->topic ||
              ticket->receipt.partition >= exchange->known_partitions,
          "a live receipt for parcel %u did not work", number_of(ticket));
    if (is_stale(tracker, ticket, exchange->tick))
        sim_count(tracker->sim, TALLY_TICKET_STALE);
}

static enum error_code outcome_of(const struct command *command, const struct settlement *item)
{
    if (command->error.code != ERROR_NONE)
        return command->error.code;
    if (item->settled)
        return ERROR_NONE;
    return item->refusal != NULL ? item->refusal->code : ERROR_LEASE_GONE;
}

void tickets_answer(struct tracker *tracker, const struct exchange *exchange)
{
    for (guint i = 0; i < exchange->tickets->len; i++) {
        struct ticket *ticket = exchange->tickets->pdata[i];
        const struct settlement *item = &exchange->command->settle.items[i];
        enum error_code code = outcome_of(exchange->command, item);
        /* A settle that is overtaken by its topic's delete is answered with what it has so far. */
        if (ticket->spot->topic->is_deleted && code != ERROR_NONE)
            code = ERROR_OUTCOME_UNKNOWN;
        else
            CHECK(!tracker->expects_calm || item->refusal == NULL || code == ERROR_CANCELLED,
                  "a settle was refused though every node is well: %s", item->refusal->message);

        if (code == ERROR_NONE)
            note_success(tracker, exchange, ticket, item);
        else if (!outcome_is_unknown(code))
            count_hope(ticket, item, -1);
        if (code == ERROR_LEASE_GONE)
            note_gone(tracker, exchange, ticket);
        parcels_answer(tracker, &item->hand_off, code);
    }
}
