#include "broker/late_receipts.h"

enum {
    CHECK_BITS = 32, /* the low ones of a nonce */
    MAX_LOST_LEASES = 4096,
};

static bool applies(const struct reading *reading)
{
    const struct local_topic *topic = reading->partition->topic;
    return local_topic_has_sqs_rules(topic) && local_topic_setting(topic, TOPIC_ORDERED) == 0;
}

/* Clients see the result, so it is not made with the log's salt itself. */
static uint64_t with_check(const struct reading *reading, uint64_t offset, uint64_t number)
{
    char facts[4 * sizeof(uint64_t)];
    wire_store_u64(facts, number);
    wire_store_u64(facts + 8, offset);
    wire_store_u64(facts + 16, reading->consumer->id);
    wire_store_u64(facts + 24, reading->consumer->entry.start_revision);
    uint64_t secret = partition_fingerprint(reading->partition, SLICE("receipts")).high;
    uint32_t check = (uint32_t)fingerprint_of(slice_of(facts, sizeof facts), secret).low;
    return number << CHECK_BITS | check;
}

uint64_t late_receipts_nonce(const struct reading *reading, uint64_t offset, uint64_t drawn)
{
    return applies(reading) ? with_check(reading, offset, drawn % INT32_MAX + 1) : drawn;
}

static bool was_issued(const struct reading *reading, struct receipt receipt)
{
    return receipt.nonce == with_check(reading, receipt.offset, receipt.nonce >> CHECK_BITS);
}

/* A consume does not wait for its leases' commit, so a crash can leave the cursor short of them. */
static void track_lost_leases(struct reading *reading, uint64_t last_offset, uint64_t now_ms)
{
    const struct consumer *state = &reading->state;
    if (last_offset >= reading->partition->high_watermark ||
        last_offset >= state->cursor + MAX_LOST_LEASES)
        return;
    while (state->cursor <= last_offset) {
        struct consumer_event event = {CONSUMER_TRACK, state->cursor, .time_ms = now_ms};
        reading_decide(reading, &event);
    }
}

const struct unsettled *late_receipts_claim(struct reading *reading,
                                            const struct settlement *settlement, uint64_t now_ms)
{
    uint64_t offset = settlement->receipt.offset;
    if (settlement->action == SETTLE_RELEASE || settlement->action == SETTLE_REJECT ||
        !applies(reading) || !was_issued(reading, settlement->receipt))
        return NULL;
    track_lost_leases(reading, offset, now_ms);
    const struct unsettled *entry = unsettled_find(&reading->state.unsettled, offset);
    if (entry == NULL || !consumer_can_renew(entry))
        return NULL;
    if (settlement->action != SETTLE_ACK && entry->state != UNSETTLED_LEASED)
        reading_decide(reading, &(struct consumer_event){.kind = CONSUMER_RENEW,
                                                         .offset = offset,
                                                         .deadline_ms = now_ms});
    return entry;
}
