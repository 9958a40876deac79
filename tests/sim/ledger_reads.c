/* What a browse, a tail, a list of pending messages and a describe must show. */
#include "ledger.h"

#include <inttypes.h>

static bool must_be_held(const struct ledger *ledger, const struct ledger_call *call,
                         const struct entry *entry)
{
    return entry != NULL && entry->parcel != NULL && binds(entry->seen.tick, call) &&
           topic_value(entry->topic, TOPIC_RETENTION_POLICY) == RETENTION_AGE &&
           !parcel_may_be_dropped(ledger, entry->parcel, entry->topic);
}

/* The call has shown nothing between where it was and `end`. A tail is like a consumer, and may
 * pass over what has expired or is for another. */
static void check_gap(const struct ledger *ledger, const struct ledger_call *call,
                      uint32_t partition, uint64_t end)
{
    const GPtrArray *log = call->topic->logs[partition];
    for (uint64_t offset = call->offsets[partition]; offset < MIN(end, log->len); offset++) {
        const struct entry *entry = log->pdata[offset];
        CHECK(!must_be_held(ledger, call, entry) ||
                  (call->command->kind == COMMAND_TAIL &&
                   (entry->expires_ms != 0 || entry->kind == ENTRY_REDRIVEN)),
              "parcel %u at %u:%" PRIu64 " of %s is lost", entry->parcel->number, partition, offset,
              call->topic->name);
    }
}

static void read_on(struct ledger *ledger, struct ledger_call *call)
{
    for (guint i = 0; i < delivery_count(call->command); i++) {
        const struct entry *entry = ledger_witness(ledger, call, delivery_at(call->command, i));
        CHECK(entry->offset >= call->offsets[entry->partition], "parcel %u was read out of place",
              entry->parcel->number);
        check_gap(ledger, call, entry->partition, entry->offset);
        call->offsets[entry->partition] = entry->offset + 1;
    }
}

void ledger_submit_browse(G_GNUC_UNUSED struct ledger *ledger, struct ledger_call *call)
{
    call->offsets[call->command->browse.partition] = call->command->browse.offset;
}

void ledger_answer_browse(struct ledger *ledger, struct ledger_call *call)
{
    const struct command *command = call->command;
    if (call->topic->id == EVENTS_TOPIC_ID) {
        for (guint i = 0; i < delivery_count(command); i++)
            ledger_note_event(ledger, &delivery_at(command, i)->message);
    } else if (command->error.code == ERROR_NONE) {
        read_on(ledger, call);
        check_gap(ledger, call, command->browse.partition,
                  delivery_count(command) == 0 ? NEVER : command->browse.next_offset);
    }
}

void ledger_submit_tail(G_GNUC_UNUSED struct ledger *ledger, struct ledger_call *call)
{
    const GArray *offsets = call->command->tail.offsets;
    call->has_offsets = offsets->len > 0;
    for (guint i = 0; i < offsets->len; i++)
        call->offsets[i] = g_array_index(offsets, uint64_t, i);
}

void ledger_answer_tail(struct ledger *ledger, struct ledger_call *call)
{
    const struct command *command = call->command;
    CHECK(delivery_count(command) <= (call->has_offsets ? command->tail.max : 0),
          "a tail gave too many messages");
    if (command->error.code != ERROR_NONE || !call->has_offsets)
        return;
    read_on(ledger, call);
    for (guint i = 0; i < command->tail.offsets->len; i++) {
        uint64_t next = g_array_index(command->tail.offsets, uint64_t, i);
        CHECK(next >= call->offsets[i], "a tail would go round in circles");
        check_gap(ledger, call, i, next);
    }
    if (delivery_count(command) > 0)
        sim_count(ledger->sim, TALLY_TAILED);
}

static uint64_t count_live_leases(const struct ledger *ledger, const struct ledger_call *call,
                                  const struct reader *reader)
{
    uint64_t count = 0;
    FOR_EACH (const struct lease, lease, reader->holding)
        count += binds(lease->granted_at, call) && lease_is_live(ledger, lease);
    return count;
}

void ledger_answer_pending(struct ledger *ledger, struct ledger_call *call)
{
    const struct command *command = call->command;
    uint64_t leased = 0;
    for (guint i = 0; i < delivery_count(command); i++) {
        const struct delivery *delivery = delivery_at(command, i);
        const struct entry *entry =
            ledger_find_entry(call->topic, delivery->receipt.partition, delivery->message.offset);
        leased += delivery->state == UNSETTLED_LEASED;
        if (entry == NULL || entry->parcel == NULL ||
            parcel_may_be_dropped(ledger, entry->parcel, call->topic))
            continue;
        const struct parcel *parcel = entry->parcel;
        CHECK(!binds(claim_acked_at(ledger_find_claim(entry, call->reader)), call),
              "parcel %u is pending after its ack", parcel->number);
        CHECK(slice_equal(delivery->message.key, slice_of_string(ledger_keys[parcel->key])) ||
                  call->reader->consumer.is_ephemeral ||
                  claim_may_be_settled(ledger_find_claim(entry, call->reader)) ||
                  call->reader->lowest_limit > 0 || entry->expires_ms != 0,
              "parcel %u is pending under the wrong key", parcel->number);
        sim_count(ledger->sim, TALLY_PENDING);
    }
    CHECK(delivery_count(command) <= command->pending.max, "too many messages were listed");
    CHECK(command->error.code != ERROR_NONE || delivery_count(command) == command->pending.max ||
              leased >= count_live_leases(ledger, call, call->reader),
          "a lease of %s is not pending", call->reader->name);
}

static void check_counts(const struct ledger *ledger, const struct ledger_call *call,
                         const struct reader *reader, const struct consumer_counts *counts)
{
    const struct describe *describe = &call->command->describe;
    uint64_t fewest = 0;
    uint64_t most = describe->scheduled;
    for (uint64_t i = 0; i < describe->topic.settings.values[TOPIC_PARTITIONS]; i++)
        most += describe->partitions[i].next_offset;
    FOR_EACH (const struct entry, entry, call->topic->entries) {
        const struct claim *claim = ledger_find_claim(entry, reader);
        most -= binds(claim_acked_at(claim), call) ||
                (claim != NULL && reader->era == 0 && binds(claim->buried_at, call));
        fewest += entry->parcel != NULL && binds(entry->seen.tick, call) &&
                  reader->lowest_limit == 0 && !call->topic->is_redriven &&
                  !claim_may_be_settled(claim) && ledger_owes(ledger, reader, entry->parcel, entry);
    }

    uint64_t unsettled = counts->ready + counts->leased + counts->delayed + counts->blocked;
    CHECK(fewest <= unsettled && unsettled <= most,
          "%s of %s counts %" PRIu64 " unsettled messages, not %" PRIu64 " to %" PRIu64,
          reader->name, call->topic->name, unsettled, fewest, most);
    CHECK(counts->leased >= count_live_leases(ledger, call, reader),
          "%s of %s counts too few leases", reader->name, call->topic->name);
    if (fewest > 0 && fewest == most)
        sim_count(ledger->sim, TALLY_EXACT_CONSUMER_COUNT);
}

static void check_schedule(const struct ledger *ledger, const struct ledger_call *call)
{
    const struct ledger_topic *topic = call->topic;
    uint64_t fewest = 0;
    uint64_t most = 0;
    FOR_EACH (const struct parcel, parcel, topic->parcels) {
        bool is_gone = binds(parcel->withdrawn_at, call) ||
                       (parcel->original != NULL && binds(parcel->original->seen.tick, call)) ||
                       (ledger->is_drained && !parcel_is_far(parcel));
        most += parcel_may_be_stored(parcel) && parcel_may_be_delayed(ledger, parcel) && !is_gone;
        fewest +=
            parcel->is_stored && binds(parcel->shipment->stored_at, call) &&
            !parcel->may_be_withdrawn && (parcel->id == NULL || parcel->id->open_calls == 0) &&
            !parcel_may_be_purged(parcel, topic) && !parcel_may_age_in_schedule(ledger, parcel) &&
            parcel_is_surely_not_due(ledger, parcel);
    }
    bool delays_copies = topic->links->len > 0 && topic_value(topic, TOPIC_DELAY_MS) > 0;
    uint64_t scheduled = call->command->describe.scheduled;
    CHECK(fewest <= scheduled && (scheduled <= most || (delays_copies && !ledger->is_drained)),
          "%s has %" PRIu64 " scheduled messages, not %" PRIu64 " to %" PRIu64, topic->name,
          scheduled, fewest, most);
}

void ledger_answer_describe(struct ledger *ledger, struct ledger_call *call)
{
    const GArray *reports = call->command->describe.consumers;
    if (call->command->error.code != ERROR_NONE || call->topic->id == EVENTS_TOPIC_ID ||
        call->topic->is_deleted)
        return;
    for (guint i = 0; reports != NULL && i < reports->len; i++) {
        const struct consumer_report *report = &g_array_index(reports, struct consumer_report, i);
        const struct reader *reader =
            ledger_find_reader(call->topic, slice_of_string(report->consumer.name));
        CHECK(reader != NULL, "consumer %s was never created", report->consumer.name);
        if (!binds(reader->era_since, call))
            continue;
        CHECK(!reader->is_deleted, "consumer %s is deleted, and still shown", reader->name);
        check_counts(ledger, call, reader, &report->counts);
        if (report->totals.expired > 0)
            sim_count(ledger->sim, TALLY_EXPIRY_REPORTED);
    }
    check_schedule(ledger, call);
    ledger_check_lag(ledger, call);
}
