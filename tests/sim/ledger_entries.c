/* What may stand in a log, and which readers must be given it. */
#include "ledger.h"

#include "store/headers.h"

#include <inttypes.h>

enum {
    MAX_OFFSET = 1000000, /* no run stores as many */
};

struct entry *ledger_find_entry(const struct ledger_topic *topic, uint32_t partition,
                                uint64_t offset)
{
    const GPtrArray *log = partition < LEDGER_MAX_PARTITIONS ? topic->logs[partition] : NULL;
    return log != NULL && offset < log->len ? log->pdata[offset] : NULL;
}

struct entry *ledger_entry(struct ledger_topic *topic, uint64_t partition, uint64_t offset)
{
    CHECK(partition < topic_value(topic, TOPIC_PARTITIONS) && offset < MAX_OFFSET,
          "%s can have no %" PRIu64 ":%" PRIu64, topic->name, partition, offset);
    GPtrArray *log = topic->logs[partition];
    if (log->len <= offset)
        g_ptr_array_set_size(log, (int)offset + 1);
    if (log->pdata[offset] == NULL) {
        struct entry *entry = g_new(struct entry, 1);
        *entry = (struct entry){.topic = topic,
                                .partition = (uint32_t)partition,
                                .offset = offset,
                                .claims = g_ptr_array_new_with_free_func(g_free)};
        log->pdata[offset] = entry;
        g_ptr_array_add(topic->entries, entry);
    }
    return log->pdata[offset];
}

struct claim *ledger_find_claim(const struct entry *entry, const struct reader *reader)
{
    FOR_EACH (struct claim, claim, entry->claims) {
        if (claim->reader == reader)
            return claim;
    }
    return NULL;
}

struct claim *ledger_claim(struct entry *entry, struct reader *reader)
{
    struct claim *claim = ledger_find_claim(entry, reader);
    if (claim != NULL)
        return claim;
    claim = g_new(struct claim, 1);
    *claim = (struct claim){.reader = reader,
                            .entry = entry,
                            .leases = g_ptr_array_new(),
                            .doubts = g_array_new(false, false, sizeof(struct doubt))};
    g_ptr_array_add(entry->claims, claim);
    return claim;
}

/* Only a dead letter may have headers that the client did not send. */
static bool has_same_headers(const struct parcel *parcel, const struct message *message)
{
    struct buffer own = {0};
    struct wire_reader headers = {.rest = message->headers};
    for (struct header header; headers_next(&headers, &header);) {
        bool is_added = message->origin.topic_id != 0 && header.name.size > strlen("dray-") &&
                        memcmp(header.name.data, "dray-", strlen("dray-")) == 0;
        if (!is_added)
            headers_put(&own, &header);
    }
    bool is_same = slice_equal(buffer_slice(&own), buffer_slice(&parcel->headers));
    buffer_free(&own);
    return is_same;
}

struct parcel *ledger_recognise(struct ledger *ledger, const struct message *message)
{
    struct parcel *parcel = ledger_identify(ledger, message->payload);
    CHECK(parcel != NULL, "offset %" PRIu64 " holds what nobody produced", message->offset);
    CHECK(slice_equal(message->payload, buffer_slice(&parcel->payload)) &&
              slice_equal(message->key, slice_of_string(ledger_keys[parcel->key])) &&
              ledger_is_right_id(ledger, parcel, message) && message->is_json == parcel->is_json &&
              has_same_headers(parcel, message),
          "parcel %u was altered", parcel->number);
    CHECK(parcel->withdrawn_at == 0, "parcel %u was cancelled or replaced, and has come back",
          parcel->number);
    ledger_note_stored(ledger, parcel);
    return parcel;
}

static void check_original(struct ledger *ledger, struct entry *entry)
{
    struct parcel *parcel = entry->parcel;
    CHECK(parcel->original == NULL, "parcel %u was stored twice", parcel->number);
    CHECK(parcel->pin == ANY_PARTITION || parcel->pin == entry->partition,
          "parcel %u went to the wrong partition", parcel->number);
    parcel->original = entry;

    struct span due = parcel_due(ledger, parcel);
    if (parcel_may_be_delayed(ledger, parcel))
        sim_count(ledger->sim, parcel->shipment->sent.tick < ledger->started_at
                                   ? TALLY_DUE_AFTER_RESTART
                                   : TALLY_FELL_DUE);
    if (parcel->delay_ms == 0)
        due.high_ms = MAX(due.high_ms, entry->time_ms);
    CHECK(parcel->ttl_ms == 0 ? entry->expires_ms == 0
                              : due.low_ms + parcel->ttl_ms <= entry->expires_ms &&
                                    entry->expires_ms <= due.high_ms + parcel->ttl_ms,
          "parcel %u has the wrong time to live", parcel->number);
    CHECK(entry->time_ms >= due.low_ms, "parcel %u was committed early", parcel->number);
}

static void note_redriven(struct ledger *ledger, struct entry *entry, uint64_t audience)
{
    FOR_EACH (struct reader, reader, entry->topic->readers) {
        if (reader->consumer.id == audience)
            entry->failed_by = reader;
    }
    CHECK(entry->failed_by != NULL, "parcel %u was redriven for nobody", entry->parcel->number);
    sim_count(ledger->sim, TALLY_REDRIVEN);
}

static enum entry_kind kind_of(const struct entry *entry, const struct message *message)
{
    if (message->origin.topic_id != 0)
        return ENTRY_LETTER;
    if (message->has_audience)
        return ENTRY_REDRIVEN;
    if (entry->topic == entry->parcel->home)
        return ENTRY_ORIGINAL;
    return entry->topic->takes_redrives ? ENTRY_SALVAGED : ENTRY_COPY;
}

static bool was_sent_first(const struct parcel *first, const struct parcel *second)
{
    return first->shipment == second->shipment
               ? first->number < second->number
               : first->shipment->stored_at < second->shipment->sent.tick;
}

/* A child that was attached only once holds its ordered parent's keys in the parent's order. */
static bool must_keep_order(const struct entry *entry)
{
    return entry->kind == ENTRY_ORIGINAL ||
           (entry->kind == ENTRY_COPY && entry->topic->links->len == 1 &&
            topic_value(entry->parcel->home, TOPIC_ORDERED));
}

static void check_key_order(const struct entry *entry)
{
    const struct parcel *parcel = entry->parcel;
    if (!topic_value(entry->topic, TOPIC_ORDERED) || parcel->key == NO_KEY)
        return;
    FOR_EACH (const struct entry, other, entry->topic->by_key[parcel->key]) {
        const struct entry *lower = other->offset < entry->offset ? other : entry;
        const struct entry *higher = lower == other ? entry : other;
        CHECK(other->partition == entry->partition, "parcels %u and %u of one key have been parted",
              other->parcel->number, parcel->number);
        CHECK(other->kind != entry->kind || !must_keep_order(entry) ||
                  !was_sent_first(higher->parcel, lower->parcel),
              "parcel %u has overtaken parcel %u in %s", lower->parcel->number,
              higher->parcel->number, entry->topic->name);
    }
}

static void check_commit_times(const struct entry *entry)
{
    const GPtrArray *log = entry->topic->logs[entry->partition];
    for (int step = -1; step <= 1; step += 2) {
        const struct entry *near = NULL;
        for (uint64_t i = entry->offset + (uint64_t)step;
             i < log->len && (near == NULL || near->parcel == NULL); i += (uint64_t)step)
            near = log->pdata[i];
        CHECK(near == NULL || near->parcel == NULL ||
                  (step < 0 ? near->time_ms <= entry->time_ms : near->time_ms >= entry->time_ms),
              "commit times fall around parcel %u in %s", entry->parcel->number,
              entry->topic->name);
    }
}

static void admit(struct ledger *ledger, struct entry *entry, struct parcel *parcel,
                  const struct message *message)
{
    entry->parcel = parcel;
    entry->kind = kind_of(entry, message);
    entry->time_ms = message->time_ms;
    entry->expires_ms = message->expires_ms;
    entry->seen = ledger_now(ledger);
    g_ptr_array_add(parcel->entries, entry);
    CHECK(!parcel_is_surely_not_due(ledger, parcel), "parcel %u is early", parcel->number);
    CHECK(entry->kind == ENTRY_ORIGINAL || entry->kind == ENTRY_COPY || entry->expires_ms == 0,
          "parcel %u kept its time to live as a dead letter", parcel->number);

    if (entry->kind == ENTRY_ORIGINAL)
        check_original(ledger, entry);
    else if (entry->kind == ENTRY_COPY)
        ledger_check_copy(ledger, entry);
    else if (entry->kind == ENTRY_LETTER)
        ledger_note_letter(ledger, entry, message);
    else if (entry->kind == ENTRY_REDRIVEN)
        note_redriven(ledger, entry, message->audience);
    else
        sim_count(ledger->sim, TALLY_SALVAGED);
    if (parcel->headers.size > 0)
        sim_count(ledger->sim, TALLY_HEADERS);

    ledger_admit_stamp(ledger, entry, message);
    check_commit_times(entry);
    check_key_order(entry);
    g_ptr_array_add(entry->topic->by_key[parcel->key], entry);
}

struct entry *ledger_witness(struct ledger *ledger, const struct ledger_call *call,
                             const struct delivery *delivery)
{
    const struct message *message = &delivery->message;
    struct ledger_topic *topic = call->topic;
    struct parcel *parcel = ledger_recognise(ledger, message);
    struct entry *entry = ledger_entry(topic, delivery->receipt.partition, message->offset);
    if (entry->parcel == NULL)
        admit(ledger, entry, parcel, message);
    CHECK(entry->parcel == parcel && entry->time_ms == message->time_ms &&
              entry->expires_ms == message->expires_ms && entry->kind == kind_of(entry, message),
          "offset %u:%" PRIu64 " of %s was reused", entry->partition, entry->offset, topic->name);
    if (call->command->kind == COMMAND_CONSUME)
        ledger_check_age(ledger, call, entry);

    uint64_t present_at =
        entry->kind == ENTRY_ORIGINAL ? parcel->shipment->stored_at : entry->seen.tick;
    CHECK(!binds(topic->purged_since, call) || present_at > topic->purged_at,
          "parcel %u outlived a purge of %s", parcel->number, topic->name);
    return entry;
}

static bool is_past_start(const struct ledger *ledger, const struct reader *reader,
                          const struct parcel *parcel, const struct entry *entry)
{
    struct consumer_start start = reader->consumer.settings.start;
    bool frees = topic_value(reader->topic, TOPIC_RETENTION_POLICY) == RETENTION_ACKED;
    bool came_later = reader->era_since < parcel->shipment->sent.tick;
    if (frees && (reader->consumer.is_ephemeral || !came_later))
        return false;
    if (start.kind != START_AT_TIME)
        return came_later || start.kind == START_EARLIEST;
    return entry != NULL
               ? entry->time_ms >= start.time_ms
               : ledger_wall_since(ledger, parcel->shipment->sent).low_ms >= start.time_ms;
}

bool ledger_owes(const struct ledger *ledger, const struct reader *reader,
                 const struct parcel *parcel, const struct entry *entry)
{
    bool can_expire = entry == NULL || entry->expires_ms != 0;
    return !reader->is_deleted && reader->era_since != NEVER &&
           (entry == NULL || entry->kind != ENTRY_REDRIVEN || entry->failed_by == reader) &&
           reader->filter_since < parcel->shipment->sent.tick &&
           has_key(reader->keys, parcel->key) && is_past_start(ledger, reader, parcel, entry) &&
           !parcel_may_be_dropped(ledger, parcel, reader->topic) &&
           !(can_expire && parcel_may_have_expired(ledger, parcel, reader->topic));
}
