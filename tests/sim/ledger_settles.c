/* Which receipts must work or fail, and what a settle leaves behind. */
#include "ledger.h"

static struct lease *find_lease(const struct ledger_topic *topic, struct receipt receipt)
{
    const struct entry *entry = ledger_find_entry(topic, receipt.partition, receipt.offset);
    ASSERT(entry != NULL);
    FOR_EACH (const struct claim, claim, entry->claims) {
        FOR_EACH (struct lease, lease, claim->leases) {
            if (lease->receipt.nonce == receipt.nonce &&
                lease->receipt.consumer_id == receipt.consumer_id)
                return lease;
        }
    }
    sim_fail(__FILE__, __LINE__, "a client made up a receipt");
}

static uint64_t retry_ms(const struct ledger_call *call, const struct settlement *item,
                         const struct lease *lease)
{
    uint64_t wait_ms = item->has_delay ? item->delay_ms : lease_backoff_ms(lease);
    return wait_ms > 0 ? call->sent.wall_ms + wait_ms + 1 : 0;
}

/* Whether it needs no live lease. */
static bool may_be_late(const struct settlement *item, const struct lease *lease)
{
    return takes_late_receipts(lease->claim->entry->topic) && item->action != SETTLE_RELEASE &&
           item->action != SETTLE_REJECT;
}

static void submit_item(struct ledger *ledger, const struct ledger_call *call,
                        const struct settlement *item)
{
    struct lease *lease = find_lease(call->topic, item->receipt);
    lease->is_contended = lease->open_settles++ > 0;
    lease->may_be_released |= item->action == SETTLE_RELEASE;
    lease->may_be_rejected |= item->action == SETTLE_REJECT;
    lease->claim->may_be_renewed |= may_be_late(item, lease) && item->action != SETTLE_ACK;
    if (item->action == SETTLE_EXTEND)
        lease->earliest_end_ms = MIN(lease->earliest_end_ms, call->sent.wall_ms + item->lease_ms);
    else if (item->action == SETTLE_ACK)
        lease->acks++;
    else
        lease->failures++;
    if (item->action == SETTLE_NACK)
        lease->earliest_retry_ms = MIN(lease->earliest_retry_ms, retry_ms(call, item, lease));
    if (item->hand_off.count > 0) {
        lease->refusals++;
        ledger_ship(ledger, &item->hand_off);
    }
}

void ledger_submit_settle(struct ledger *ledger, struct ledger_call *call)
{
    for (size_t i = 0; i < call->command->settle.count; i++)
        submit_item(ledger, call, &call->command->settle.items[i]);
}

static bool was_superseded(const struct ledger_call *call, const struct lease *lease)
{
    FOR_EACH (const struct lease, other, lease->claim->leases) {
        if (lease->granted_at < other->sent.tick && binds(other->granted_at, call) &&
            !other->may_be_forgotten)
            return true;
    }
    return false;
}

static bool was_surely_over(const struct ledger *ledger, const struct ledger_call *call,
                            const struct settlement *item, const struct lease *lease)
{
    const struct reader *reader = lease->claim->reader;
    bool had_lapsed = lease->sent.wall_steps == ledger->runtime->wall_steps &&
                      !lease->is_contended && call->sent.wall_ms > lease->latest_end_ms;
    bool was_sought = lease->granted_at < reader->era_began_at && binds(reader->era_since, call);
    if (was_sought || (lease_is_current(lease) && binds(claim_acked_at(lease->claim), call)))
        return true;
    if (may_be_late(item, lease))
        return false;
    return was_superseded(call, lease) ||
           (!lease->claim->may_be_renewed && (had_lapsed || binds(lease->over_at, call)));
}

/* Whether nothing but `item` can have been the end of the message. */
static bool is_surely_unsettled(const struct ledger *ledger, const struct settlement *item,
                                const struct lease *lease)
{
    const struct claim *claim = lease->claim;
    uint32_t endings = 0;
    FOR_EACH (const struct lease, other, claim->leases)
        endings += other->acks + other->may_be_rejected;
    return endings == (item->action == SETTLE_ACK) && lease_is_current(lease) &&
           claim->reader->lowest_limit == 0 && !claim->entry->topic->is_redriven &&
           ledger_owes(ledger, claim->reader, claim->entry->parcel, claim->entry);
}

static void check_verdict(const struct ledger *ledger, const struct ledger_call *call,
                          const struct settlement *item, const struct lease *lease)
{
    const struct reader *reader = lease->claim->reader;
    uint32_t number = lease->claim->entry->parcel->number;
    uint32_t own_endings = item->action != SETTLE_EXTEND;
    if (was_surely_over(ledger, call, item, lease)) {
        CHECK(!item->settled, "a dead receipt for parcel %u worked", number);
    } else if (lease->acks + lease->failures == own_endings &&
               lease_is_undisturbed(ledger, lease)) {
        CHECK(item->settled || item->refusal != NULL, "a live receipt for parcel %u failed",
              number);
    } else if (may_be_late(item, lease) && is_surely_unsettled(ledger, item, lease)) {
        CHECK(item->settled || item->refusal != NULL, "a late receipt for parcel %u failed",
              number);
        sim_count(ledger->sim, TALLY_LATE_RECEIPT);
    }

    bool has_somewhere = reader->consumer.retry.dead_letter_topic != NULL;
    if (item->action == SETTLE_REJECT && binds(reader->settings_since, call))
        CHECK(has_somewhere ? item->refusal == NULL : !item->settled,
              "the reject of parcel %u ignored whether there is a dead-letter topic", number);
    if (item->refusal == NULL)
        return;
    CHECK(!item->settled && item->refusal->code != ERROR_INVALID &&
              (item->action == SETTLE_REJECT || item->hand_off.count > 0 || item->read_failed),
          "the settle of parcel %u was wrongly refused: %s", number, item->refusal->message);
    sim_count(ledger->sim, TALLY_SETTLE_REFUSED);
}

static void note_extension(const struct ledger *ledger, const struct ledger_call *call,
                           const struct settlement *item, struct lease *lease)
{
    uint64_t longest_ms = item->lease_ms > 0 ? item->lease_ms : LEDGER_MAX_LEASE_MS;
    lease->latest_end_ms = MAX(lease->latest_end_ms, ledger_now(ledger).wall_ms + longest_ms);
    bool was_live = !may_be_late(item, lease) || lease_is_in_time(ledger, lease);
    if (call->command->error.code == ERROR_NONE && !lease->is_contended && was_live)
        lease->earliest_end_ms = call->sent.wall_ms + item->lease_ms;
}

static void release_rest_of_run(const struct ledger *ledger, const struct lease *failed)
{
    if (follows_sqs(failed->claim->entry->topic))
        return;
    for (struct lease *lease = failed->after; lease != NULL; lease = lease->after) {
        if (lease->over_at == 0)
            lease->over_at = ledger->tick;
        if (lease->acks + lease->failures == 0 && lease_is_in_time(ledger, lease)) {
            sim_count(ledger->sim, TALLY_RUN_RELEASED);
            lease->is_uncounted = true;
        }
    }
}

static void note_ending(struct ledger *ledger, const struct ledger_call *call,
                        const struct settlement *item, struct lease *lease)
{
    uint32_t number = lease->claim->entry->parcel->number;
    CHECK(lease->ended_at == 0 || takes_late_receipts(call->topic),
          "a lease on parcel %u was ended twice", number);
    CHECK(item->action != SETTLE_ACK || !lease_is_current(lease) ||
              claim_acked_at(lease->claim) == 0,
          "parcel %u was acked twice", number);
    if (lease->ended_at != 0 && (lease->ending == SETTLE_ACK || lease->ending == SETTLE_REJECT) &&
        item->action != SETTLE_ACK)
        return; /* its answer has been overtaken */
    lease->ended_at = lease->over_at = ledger->tick;
    lease->ending = item->action;
    lease->reason = ledger_keep(ledger, item->reason);
    lease->is_uncounted = item->action == SETTLE_RELEASE;
    if (item->action == SETTLE_NACK)
        lease->earliest_retry_ms = retry_ms(call, item, lease);
    if (item->action != SETTLE_ACK)
        release_rest_of_run(ledger, lease);
    if (item->has_delay)
        sim_count(ledger->sim, TALLY_DELAYED_NACK);
    if (item->hand_off.count > 0)
        sim_count(ledger->sim, TALLY_HAND_OFF);
}

static void note_hand_off(const struct ledger *ledger, const struct settlement *item,
                          struct lease *lease)
{
    if (item->refusal != NULL)
        release_rest_of_run(ledger, lease);
    else
        lease->refusals--;
}

static void answer_item(struct ledger *ledger, const struct ledger_call *call,
                        const struct settlement *item)
{
    struct lease *lease = find_lease(call->topic, item->receipt);
    enum outcome outcome = ledger_outcome(call);
    if (outcome == OUTCOME_DONE)
        check_verdict(ledger, call, item, lease);
    if (outcome == OUTCOME_DONE && item->hand_off.count > 0)
        note_hand_off(ledger, item, lease);
    if (outcome == OUTCOME_DONE && !item->settled)
        outcome = call->topic->is_deleted ? OUTCOME_UNKNOWN : OUTCOME_NOT_DONE;
    struct shipment *hand_off =
        item->hand_off.count > 0 ? ledger_land(ledger, &item->hand_off, outcome) : NULL;

    if (outcome == OUTCOME_DONE) {
        ledger->durable_through = MAX(ledger->durable_through, call->sent.tick);
        if (lease_is_current(lease))
            claim_dismiss_doubts(lease->claim, call);
    }
    if (item->action == SETTLE_EXTEND) {
        if (outcome != OUTCOME_NOT_DONE)
            note_extension(ledger, call, item, lease);
    } else if (outcome == OUTCOME_DONE) {
        note_ending(ledger, call, item, lease);
    } else if (outcome == OUTCOME_NOT_DONE) {
        (*(item->action == SETTLE_ACK ? &lease->acks : &lease->failures))--;
    } else if (item->action == SETTLE_ACK) {
        struct doubt doubt = {lease, hand_off, ledger->tick};
        g_array_append_val(lease->claim->doubts, doubt);
    }
    lease->open_settles--;
    lease->answered_at = ledger->tick;
}

void ledger_answer_settle(struct ledger *ledger, struct ledger_call *call)
{
    for (size_t i = 0; i < call->command->settle.count; i++)
        answer_item(ledger, call, &call->command->settle.items[i]);
}
