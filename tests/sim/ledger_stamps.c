/* Stamps, which topics with SQS's rules give, and the greatest age that runs from them. */
#include "ledger.h"

#include "base/uuid.h"

static bool is_same_uuid(const uint8_t *left, const uint8_t *right)
{
    return memcmp(left, right, STAMP_UUID_BYTES) == 0;
}

/* A dead letter of an ordered topic with SQS's rules takes its uuid as its id, and keeps that
 * wherever it goes next. */
bool ledger_is_right_id(const struct ledger *ledger, const struct parcel *parcel,
                        const struct message *message)
{
    bool may_be_renamed = false;
    FOR_EACH (const struct ledger_topic, topic, ledger->topics) {
        if (!follows_sqs(topic) || !topic_value(topic, TOPIC_ORDERED))
            continue;
        struct stamp stamp;
        if (topic->id == message->origin.topic_id)
            return stamp_decode(message->stamp, &stamp) &&
                   slice_equal(message->id, slice_of_string(uuid_text(stamp.uuid).text));
        may_be_renamed = true;
    }
    g_autofree char *id = g_strndup(message->id.data, message->id.size);
    return slice_equal(message->id, slice_of_string(parcel->id != NULL ? parcel->id->text : "")) ||
           (may_be_renamed && id != NULL && g_uuid_string_is_valid(id));
}

static void check_original(const struct ledger *ledger, const struct entry *entry)
{
    const struct parcel *parcel = entry->parcel;
    const struct shipment *shipment = parcel->shipment;
    struct span sent = ledger_wall_between(ledger, shipment->sent, shipment->answered);
    CHECK(sent.low_ms <= entry->stamp.sent_ms && entry->stamp.sent_ms <= sent.high_ms,
          "parcel %u is stamped with the wrong time", parcel->number);
    CHECK(!parcel->is_reported || (is_same_uuid(parcel->uuid, entry->stamp.uuid) &&
                                   (!topic_value(entry->topic, TOPIC_ORDERED) ||
                                    parcel->sequence == entry->stamp.sequence)),
          "parcel %u has another stamp than its produce reported", parcel->number);
}

static void check_against(const struct entry *entry, const struct entry *other)
{
    const struct parcel *parcel = entry->parcel;
    bool is_letter = entry->kind == ENTRY_LETTER || other->kind == ENTRY_LETTER;
    CHECK(is_letter || !is_same_uuid(entry->stamp.uuid, other->stamp.uuid),
          "parcels %u and %u have one uuid", parcel->number, other->parcel->number);
    if (topic_value(entry->topic, TOPIC_ORDERED) && parcel->key != NO_KEY &&
        entry->kind == ENTRY_ORIGINAL && other->kind == ENTRY_ORIGINAL)
        CHECK((entry->offset < other->offset) == (entry->stamp.sequence < other->stamp.sequence),
              "the sequence falls between parcels %u and %u", parcel->number,
              other->parcel->number);
}

void ledger_admit_stamp(struct ledger *ledger, struct entry *entry, const struct message *message)
{
    bool is_stamped = stamp_decode(message->stamp, &entry->stamp);
    if (!follows_sqs(entry->topic)) {
        CHECK(!is_stamped || entry->kind == ENTRY_LETTER, "parcel %u has a stamp in %s",
              entry->parcel->number, entry->topic->name);
        entry->stamp.sent_ms = is_stamped ? entry->stamp.sent_ms : entry->time_ms;
        return;
    }
    CHECK(is_stamped, "parcel %u has no stamp in %s", entry->parcel->number, entry->topic->name);
    sim_count(ledger->sim, TALLY_STAMPED);
    if (entry->kind == ENTRY_ORIGINAL)
        check_original(ledger, entry);
    FOR_EACH (const struct entry, other, entry->topic->by_key[entry->parcel->key])
        check_against(entry, other);
    FOR_EACH (const struct entry, other, entry->parcel->entries) {
        if (other->topic != entry->topic && entry->kind == ENTRY_COPY &&
            other->kind == ENTRY_ORIGINAL)
            CHECK(!is_same_uuid(entry->stamp.uuid, other->stamp.uuid),
                  "the copy of parcel %u kept its uuid", entry->parcel->number);
    }
}

/* A repeat must be told what one of those before it was, unless that was never heard. */
static void check_repeat(struct ledger *ledger, const struct parcel *repeat)
{
    bool may_be_unheard = false;
    FOR_EACH (const struct parcel, first, repeat->id->parcels) {
        if (first == repeat || !parcel_may_be_stored(first))
            continue;
        may_be_unheard |= !first->is_reported;
        if (first->is_reported && is_same_uuid(first->uuid, repeat->uuid) &&
            first->sequence == repeat->sequence) {
            sim_count(ledger->sim, TALLY_STAMP_REPEATED);
            return;
        }
    }
    CHECK(may_be_unheard, "parcel %u was told the stamp of nothing", repeat->number);
}

void ledger_note_reported_stamps(struct ledger *ledger, const struct produce *produce)
{
    for (size_t i = 0; i < produce->count && produce->reports_stamps; i++) {
        const struct new_message *message = &produce->messages[i];
        struct parcel *parcel = ledger_identify(ledger, message->content.payload);
        if (!follows_sqs(parcel->home))
            continue;
        parcel->is_reported = true;
        memcpy(parcel->uuid, message->uuid, sizeof parcel->uuid);
        parcel->sequence = message->sequence;
        if (message->is_duplicate)
            check_repeat(ledger, parcel);
        else if (parcel->original != NULL)
            check_original(ledger, parcel->original);
    }
}

bool parcel_may_be_too_old(const struct ledger *ledger, const struct parcel *parcel,
                           const struct ledger_topic *topic)
{
    uint64_t max_age_ms = topic_value(topic, TOPIC_MAX_AGE_MS);
    struct span life = ledger_wall_since(ledger, parcel->shipment->sent);
    return max_age_ms > 0 && life.high_ms - life.low_ms > max_age_ms;
}

bool parcel_may_age_in_schedule(const struct ledger *ledger, const struct parcel *parcel)
{
    return follows_sqs(parcel->home) && parcel_may_be_delayed(ledger, parcel) &&
           parcel_may_be_too_old(ledger, parcel, parcel->home);
}

void ledger_check_age(const struct ledger *ledger, const struct ledger_call *call,
                      const struct entry *entry)
{
    uint64_t max_age_ms = topic_value(entry->topic, TOPIC_MAX_AGE_MS);
    CHECK(max_age_ms == 0 ||
              ledger_wall_since(ledger, call->sent).low_ms <= entry->stamp.sent_ms + max_age_ms,
          "parcel %u was leased, though too old for %s", entry->parcel->number, entry->topic->name);
}
