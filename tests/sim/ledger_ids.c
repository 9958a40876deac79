/* Ids: which parcels they make duplicates of, and which they name in the schedule. */
#include "ledger.h"

/* An id may be remembered this much longer than its window. */
#define WINDOW_SLACK_MS (2 * SECOND_MS)

static struct ledger_id *find_id(const struct ledger *ledger, const struct ledger_topic *topic,
                                 struct slice text)
{
    FOR_EACH (struct ledger_id, id, ledger->ids) {
        if (id->topic == topic && slice_equal(slice_of_string(id->text), text))
            return id;
    }
    return NULL;
}

struct ledger_id *ledger_id(struct ledger *ledger, struct ledger_topic *topic, const char *text,
                            unsigned key)
{
    struct ledger_id *id = find_id(ledger, topic, slice_of_string(text));
    if (id != NULL)
        return id;
    id = g_new(struct ledger_id, 1);
    *id = (struct ledger_id){
        .text = ledger_keep(ledger, slice_of_string(text)),
        .topic = topic,
        .key = key,
        .parcels = g_ptr_array_new(),
        .named = g_ptr_array_new(),
        .may_name_none = true,
    };
    g_ptr_array_add(ledger->ids, id);
    return id;
}

static bool surely_share_a_window(const struct ledger *ledger, const struct parcel *earlier,
                                  const struct parcel *later)
{
    const struct shipment *first = earlier->shipment;
    const struct shipment *second = later->shipment;
    struct span one = ledger_wall_between(ledger, first->sent, first->answered);
    struct span both = ledger_wall_between(ledger, first->sent, second->answered);
    return earlier->earlier_cancels == later->earlier_cancels &&
           (!follows_sqs(earlier->home) || earlier->home->purged_since < first->sent.tick) &&
           earlier->home->partitions_since < first->sent.tick &&
           MAX(one.high_ms, both.high_ms) - MIN(one.low_ms, both.low_ms) <
               topic_value(earlier->home, TOPIC_DEDUPE_WINDOW_MS);
}

void ledger_check_stored_once(const struct ledger *ledger, const struct parcel *parcel)
{
    FOR_EACH (const struct parcel, other, parcel->id->parcels) {
        const struct parcel *earlier = other->number < parcel->number ? other : parcel;
        const struct parcel *later = earlier == other ? parcel : other;
        CHECK(other == parcel || !other->is_stored || later->replaces ||
                  !surely_share_a_window(ledger, earlier, later),
              "id %s was stored twice within its window, as parcels %u and %u", parcel->id->text,
              earlier->number, later->number);
    }
}

static bool may_be_repeated_by(const struct parcel *first, const struct parcel *repeat)
{
    struct moment answered = first->shipment->answered;
    uint64_t window_ms = topic_value(first->home, TOPIC_DEDUPE_WINDOW_MS);
    bool is_too_old =
        answered.tick != 0 && repeat->shipment->answered.wall_steps == 0 &&
        answered.wall_ms + window_ms + WINDOW_SLACK_MS < repeat->shipment->sent.wall_ms;
    bool is_purged = follows_sqs(first->home) && answered.tick != 0 &&
                     answered.tick < first->home->purged_at &&
                     first->home->purged_since < repeat->shipment->sent.tick;
    return window_ms > 0 && parcel_may_be_stored(first) && !first->is_id_forgotten && !is_too_old &&
           !is_purged;
}

/* A repeat is confirmed only once the first is durable, so it can prove that a lost produce worked.
 */
void ledger_check_duplicate(struct ledger *ledger, const struct parcel *parcel)
{
    struct parcel *first = NULL;
    uint32_t candidates = 0;
    FOR_EACH (struct parcel, other, parcel->id->parcels) {
        if (may_be_repeated_by(other, parcel)) {
            first = other;
            candidates++;
        }
    }
    CHECK(candidates > 0, "parcel %u was called a duplicate of nothing", parcel->number);
    sim_count(ledger->sim, TALLY_DUPLICATE);
    if (first->shipment->sent.tick < ledger->started_at)
        sim_count(ledger->sim, TALLY_DUPLICATE_AFTER_RESTART);
    if (candidates == 1)
        ledger_note_stored(ledger, first);
}

void ledger_withdraw(struct ledger *ledger, struct parcel *parcel)
{
    CHECK(parcel->entries->len == 0, "parcel %u was delivered, and also cancelled or replaced",
          parcel->number);
    parcel->may_be_withdrawn = true;
    if (parcel->withdrawn_at == 0)
        parcel->withdrawn_at = ledger->tick;
}

/* The parcel that the id names, if there can be no doubt that it still waits. */
static struct parcel *surely_named(const struct ledger *ledger, const struct ledger_id *id)
{
    struct parcel *parcel = id->named->len == 1 && !id->may_name_none ? id->named->pdata[0] : NULL;
    return parcel != NULL && parcel_is_surely_not_due(ledger, parcel) &&
                   !parcel_may_be_purged(parcel, id->topic) &&
                   !parcel_may_age_in_schedule(ledger, parcel)
               ? parcel
               : NULL;
}

static void release_name(struct ledger_id *id, bool is_sure)
{
    FOR_EACH (struct parcel, parcel, id->named)
        parcel->may_be_withdrawn = true;
    id->may_name_none = true;
    if (is_sure)
        g_ptr_array_set_size(id->named, 0);
}

/* One that came before partitions were added may wait in another, and keep the name there. */
static void take_name_from_neighbours(struct ledger_id *id)
{
    for (guint i = id->named->len; i-- > 0;) {
        const struct parcel *parcel = id->named->pdata[i];
        if (id->topic->partitions_since < parcel->shipment->sent.tick)
            g_ptr_array_remove_index(id->named, i);
    }
}

void ledger_pass_name(struct ledger *ledger, struct parcel *parcel, enum outcome outcome)
{
    struct ledger_id *id = parcel->id;
    if (!parcel_may_be_stored(parcel))
        return;
    if (parcel->replaces) {
        /* One that was just due is not replaced, and waits again if the clock then steps back. */
        parcel->replaced = surely_named(ledger, id);
        release_name(id, outcome == OUTCOME_DONE && parcel->replaced != NULL);
    }
    if (parcel->replaced != NULL && parcel->is_stored) {
        sim_count(ledger->sim, TALLY_RESCHEDULED);
        ledger_withdraw(ledger, parcel->replaced);
    }
    if (!parcel_may_be_delayed(ledger, parcel))
        return;
    if (outcome == OUTCOME_DONE && parcel_is_surely_not_due(ledger, parcel)) {
        take_name_from_neighbours(id);
        id->may_name_none = false;
    }
    g_ptr_array_add(id->named, parcel);
}

void ledger_submit_scheduled(struct ledger *ledger, struct ledger_call *call)
{
    find_id(ledger, call->topic, call->command->scheduled.id)->open_calls++;
}

static bool may_be_waiting(const struct ledger *ledger, const struct ledger_call *call,
                           const struct parcel *parcel)
{
    return parcel_may_be_stored(parcel) &&
           ledger_wall_since(ledger, call->sent).low_ms < parcel_due(ledger, parcel).high_ms;
}

static void confirm_cancel(struct ledger *ledger, const struct ledger_call *call,
                           struct ledger_id *id)
{
    struct parcel *cancelled = NULL;
    uint32_t candidates = 0;
    FOR_EACH (struct parcel, parcel, id->named) {
        if (may_be_waiting(ledger, call, parcel)) {
            cancelled = parcel;
            candidates++;
        }
    }
    CHECK(candidates > 0, "id %s was cancelled, though it named nothing that waits", id->text);
    if (candidates == 1) {
        sim_count(ledger->sim, TALLY_UNSCHEDULED);
        ledger_note_stored(ledger, cancelled);
        ledger_withdraw(ledger, cancelled);
    }
    FOR_EACH (struct parcel, parcel, id->parcels)
        parcel->is_id_forgotten |= id->topic->partitions_since == FROM_THE_START;
}

static void check_shown(struct ledger *ledger, const struct ledger_call *call,
                        const struct ledger_id *id)
{
    CHECK(delivery_count(call->command) == 1, "id %s was found, and not shown", id->text);
    const struct message *message = &delivery_at(call->command, 0)->message;
    struct parcel *parcel = ledger_recognise(ledger, message);
    struct span due = parcel_due(ledger, parcel);
    CHECK(g_ptr_array_find(id->named, parcel, NULL) && may_be_waiting(ledger, call, parcel),
          "id %s does not name parcel %u", id->text, parcel->number);
    CHECK(due.low_ms <= message->due_ms && message->due_ms <= due.high_ms,
          "parcel %u is scheduled for the wrong time", parcel->number);
    sim_count(ledger->sim, TALLY_SCHEDULED_SHOWN);
}

void ledger_answer_scheduled(struct ledger *ledger, struct ledger_call *call)
{
    const struct command *command = call->command;
    struct ledger_id *id = find_id(ledger, call->topic, command->scheduled.id);
    id->open_calls--;
    if (command->error.code == ERROR_NOT_FOUND)
        CHECK(surely_named(ledger, id) == NULL, "what id %s names has left the schedule", id->text);

    enum outcome outcome = ledger_outcome(call);
    if (outcome == OUTCOME_DONE && command->scheduled.cancels)
        confirm_cancel(ledger, call, id);
    else if (outcome == OUTCOME_DONE)
        check_shown(ledger, call, id);
    if (outcome != OUTCOME_NOT_DONE && command->scheduled.cancels) {
        id->cancels++;
        release_name(id, outcome == OUTCOME_DONE);
    }
}
