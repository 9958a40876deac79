#include "broker/duplicates.h"
#include "broker/leases.h"
#include "broker/node.h"
#include "broker/polls.h"
#include "queue/consumer_format.h"

#include <inttypes.h>

enum {
    DEFAULT_CONSUMER_ID = 0,
};

static struct broker *broker_of(const struct partition *partition)
{
    return partition->topic->broker;
}

static struct state_key key_of(const struct partition *partition, enum state_kind kind,
                               uint64_t item)
{
    return (struct state_key){partition->topic->id, partition->index, kind, item};
}

static bool finish_reading(const struct wire_reader *reader, struct error *error)
{
    return wire_finished(reader) || error_set(error, ERROR_CORRUPT, "a record is malformed");
}

/* The high watermark */

static void await_commit(struct partition *partition)
{
    struct journal *journal = store_journal(broker_of(partition)->store);
    if (!waiter_is_waiting(&partition->commit))
        journal_await(journal, &partition->commit);
    if (partition->commit.batch == journal_batch_sequence(journal))
        partition->next_high_watermark = partition->log.end_offset;
}

static void on_commit(struct waiter *waiter)
{
    struct partition *partition = CONTAINER_OF(waiter, struct partition, commit);
    partition->high_watermark = partition->next_high_watermark;
    if (partition->high_watermark < partition->log.end_offset)
        await_commit(partition); /* the rest is in the batch that is open now */
    polls_wake(partition->topic);
}

struct partition *partition_add(struct local_topic *topic)
{
    struct partition *partition = g_new0(struct partition, 1);
    partition->topic = topic;
    partition->index = topic->partitions->len;
    partition->settings = topic_default_settings();
    partition->commit.resume = on_commit;
    partition->lapse_timer.fire = leases_on_timer;
    partition->forget_timer.fire = duplicates_on_timer;
    partition->probed_offset = NO_OFFSET;
    list_init(&partition->pinned_polls);
    message_log_init(&partition->log, topic->broker->store,
                     (struct log_identity){.topic_id = topic->id, .partition = partition->index});
    g_ptr_array_add(topic->partitions, partition);
    return partition;
}

void partition_free(struct partition *partition)
{
    ASSERT(list_is_empty(&partition->pinned_polls));
    timer_stop(broker_of(partition)->runtime, &partition->lapse_timer);
    timer_stop(broker_of(partition)->runtime, &partition->forget_timer);
    waiter_cancel(&partition->commit);
    link_remove(&partition->in_changed);
    message_log_close(&partition->log);
    consumer_clear(&partition->consumer);
    remembered_clear(&partition->ids);
    g_free(partition);
}

uint64_t partition_next_delivery(const struct partition *partition)
{
    struct consumer_limits limits = {
        .max_leased = partition_setting(partition, TOPIC_MAX_IN_FLIGHT),
        .max_unsettled = broker_of(partition)->options.max_unsettled,
    };
    return consumer_next(&partition->consumer, partition->high_watermark, limits);
}

/* Applying records */

static void put_configuration(struct buffer *out, uint64_t revision,
                              const struct topic_settings *settings)
{
    wire_put_varint(out, revision);
    wire_put_varint(out, TOPIC_SETTING_COUNT);
    for (size_t i = 0; i < TOPIC_SETTING_COUNT; i++)
        wire_put_varint(out, settings->values[i]);
}

/* A setting that is newer than the record keeps its default. */
static bool apply_configuration(struct partition *partition, struct wire_reader *reader,
                                struct error *error)
{
    partition->revision = wire_get_varint(reader);
    uint64_t count = wire_get_varint(reader);
    if (count > TOPIC_SETTING_COUNT)
        return error_set(error, ERROR_NEWER_FORMAT, "a topic's settings need a newer Dray");
    for (size_t i = 0; i < count; i++)
        partition->settings.values[i] = wire_get_varint(reader);
    return finish_reading(reader, error);
}

static bool apply_trim(struct partition *partition, uint64_t offset, struct error *error)
{
    partition->unsettled_trimmed = consumer_forget_below(&partition->consumer, offset);
    partition->consumer_changed |= partition->unsettled_trimmed > 0;
    return message_log_trim(&partition->log, offset, error);
}

static bool apply_remember(struct partition *partition, struct wire_reader *reader,
                           struct error *error)
{
    struct fingerprint id;
    id.low = wire_get_u64(reader);
    id.high = wire_get_u64(reader);
    remembered_add(&partition->ids, id, wire_get_varint(reader));
    broker_of(partition)->remembered_ids++;
    return finish_reading(reader, error);
}

void partition_forget_ids(struct partition *partition)
{
    struct broker *broker = broker_of(partition);
    broker->remembered_ids -= partition->ids.count;
    uint64_t page = remembered_forget_oldest_page(&partition->ids);
    broker->remembered_ids += partition->ids.count;
    store_delete_state(broker->store, key_of(partition, STATE_IDS, page));
}

static bool apply_delete(struct partition *partition, struct error *error)
{
    struct store *store = broker_of(partition)->store;
    store_delete_state(store, key_of(partition, STATE_PARTITION, 0));
    store_delete_state(store, key_of(partition, STATE_CONSUMER, DEFAULT_CONSUMER_ID));
    while (partition->ids.count > 0)
        partition_forget_ids(partition);
    return apply_trim(partition, partition->log.end_offset, error);
}

static bool check_cursor(const struct partition *partition, struct error *error)
{
    return partition->consumer.cursor <= partition->log.end_offset ||
           error_set(error, ERROR_CORRUPT, "a consumer is past the end of its log");
}

static bool check_consumer_id(uint64_t id, struct error *error)
{
    return id == DEFAULT_CONSUMER_ID ||
           error_set(error, ERROR_NEWER_FORMAT, "a second consumer needs a newer Dray");
}

static bool apply_consumer_event(struct partition *partition, struct wire_reader *reader,
                                 struct error *error)
{
    struct consumer_event event;
    if (!check_consumer_id(wire_get_varint(reader), error) ||
        !consumer_event_decode(reader, &event, error))
        return false;
    partition->consumer_changed = true;
    if (!consumer_apply(&partition->consumer, &event))
        return error_set(error, ERROR_CORRUPT, "an event does not fit offset %" PRIu64,
                         event.offset);
    return check_cursor(partition, error);
}

static bool apply_body(struct partition *partition, enum record_type type, struct slice body,
                       struct error *error)
{
    struct wire_reader reader = {.rest = body};
    struct message_log *log = &partition->log;
    switch (type) {
    case RECORD_CREATE:
        log->identity.salt = wire_get_u64(&reader);
        return finish_reading(&reader, error);
    case RECORD_CONFIGURE:
        return apply_configuration(partition, &reader, error);
    case RECORD_DELETE:
        return apply_delete(partition, error);
    case RECORD_APPEND:
    case RECORD_START_SEGMENT:
        return message_log_append(log, body, type == RECORD_START_SEGMENT, error);
    case RECORD_TRIM:
        return apply_trim(partition, wire_get_varint(&reader), error) &&
               finish_reading(&reader, error);
    case RECORD_REMOVE_SEGMENT:
        return message_log_remove_segment(log, wire_get_varint(&reader), error) &&
               finish_reading(&reader, error);
    case RECORD_REPLACE_SEGMENT:
        return message_log_replace_segment(log, body, error);
    case RECORD_CONSUMER:
        return apply_consumer_event(partition, &reader, error);
    case RECORD_REMEMBER:
        return apply_remember(partition, &reader, error);
    case RECORD_TYPE_END:
        break;
    }
    UNREACHABLE();
}

bool partition_apply(struct partition *partition, enum record_type type, struct slice body,
                     struct error *error)
{
    partition->sequence++;
    if (!link_is_listed(&partition->in_changed))
        list_append(&broker_of(partition)->changed_partitions, &partition->in_changed);
    return apply_body(partition, type, body, error);
}

/* Journaling records */

static struct record_draft begin(struct partition *partition, enum record_type type)
{
    struct record_header header = {type, partition->topic->id, partition->index, partition->epoch,
                                   partition->sequence + 1};
    return record_begin(journal_batch(store_journal(broker_of(partition)->store)), &header);
}

static void apply_draft(struct partition *partition, const struct record_draft *draft)
{
    struct error error;
    if (!partition_apply(partition, draft->type, record_end(draft), &error))
        assert_failed(error.message, __FILE__, __LINE__);
}

static void journal_offset(struct partition *partition, enum record_type type, uint64_t offset)
{
    struct record_draft draft = begin(partition, type);
    wire_put_varint(draft.out, offset);
    apply_draft(partition, &draft);
}

void partition_create_log(struct partition *partition)
{
    struct record_draft draft = begin(partition, RECORD_CREATE);
    wire_put_u64(draft.out, runtime_random(broker_of(partition)->runtime));
    apply_draft(partition, &draft);
}

void partition_configure(struct partition *partition, const struct catalog_topic *topic)
{
    struct record_draft draft = begin(partition, RECORD_CONFIGURE);
    put_configuration(draft.out, topic->revision, &topic->settings);
    apply_draft(partition, &draft);
}

void partition_delete(struct partition *partition)
{
    struct record_draft draft = begin(partition, RECORD_DELETE);
    apply_draft(partition, &draft);
}

void partition_append(struct partition *partition, const struct message *message,
                      uint64_t max_segment_bytes)
{
    bool starts_segment =
        message_log_needs_segment(&partition->log, message_record_size(message), max_segment_bytes);
    struct record_draft draft =
        begin(partition, starts_segment ? RECORD_START_SEGMENT : RECORD_APPEND);
    message_encode(message, partition->log.identity.salt, draft.out);
    apply_draft(partition, &draft);
    await_commit(partition);
}

uint64_t partition_trim(struct partition *partition, uint64_t offset)
{
    if (offset <= partition->log.start_offset)
        return 0;
    journal_offset(partition, RECORD_TRIM, offset);
    return partition->unsettled_trimmed;
}

void partition_remove_segment(struct partition *partition, const struct segment *segment)
{
    journal_offset(partition, RECORD_REMOVE_SEGMENT, segment->first_offset);
}

void partition_replace_segment(struct partition *partition, struct slice description)
{
    struct record_draft draft = begin(partition, RECORD_REPLACE_SEGMENT);
    buffer_append(draft.out, description);
    apply_draft(partition, &draft);
}

void partition_decide(struct partition *partition, const struct consumer_event *event)
{
    struct record_draft draft = begin(partition, RECORD_CONSUMER);
    wire_put_varint(draft.out, DEFAULT_CONSUMER_ID);
    consumer_event_encode(event, draft.out);
    apply_draft(partition, &draft);
}

void partition_remember(struct partition *partition, struct fingerprint id, uint64_t until_ms)
{
    struct record_draft draft = begin(partition, RECORD_REMEMBER);
    wire_put_u64(draft.out, id.low);
    wire_put_u64(draft.out, id.high);
    wire_put_varint(draft.out, until_ms);
    apply_draft(partition, &draft);
}

/* Checkpoints */

void partition_save(struct partition *partition, struct buffer *entries)
{
    struct buffer value = {0};
    wire_put_varint(&value, partition->epoch);
    wire_put_varint(&value, partition->sequence);
    message_log_save(&partition->log, &value);
    put_configuration(&value, partition->revision, &partition->settings);
    state_put(entries, key_of(partition, STATE_PARTITION, 0), buffer_slice(&value));

    if (partition->consumer_changed) {
        value.size = 0;
        consumer_save(&partition->consumer, &value);
        state_put(entries, key_of(partition, STATE_CONSUMER, DEFAULT_CONSUMER_ID),
                  buffer_slice(&value));
        partition->consumer_changed = false;
    }
    value.size = 0;
    for (uint64_t page; remembered_save_page(&partition->ids, &page, &value); value.size = 0)
        state_put(entries, key_of(partition, STATE_IDS, page), buffer_slice(&value));
    buffer_free(&value);
}

static bool restore_ids(struct partition *partition, uint64_t page, struct slice value,
                        struct error *error)
{
    uint64_t count_before = partition->ids.count;
    if (!remembered_restore_page(&partition->ids, page, value))
        return error_set(error, ERROR_CORRUPT, "a page of ids is malformed");
    broker_of(partition)->remembered_ids += partition->ids.count - count_before;
    return true;
}

bool partition_restore(struct partition *partition, struct state_key key, struct slice value,
                       struct error *error)
{
    struct wire_reader reader = {.rest = value};
    switch (key.kind) {
    case STATE_PARTITION:
        partition->epoch = wire_get_varint(&reader);
        partition->sequence = wire_get_varint(&reader);
        message_log_restore(&partition->log, &reader);
        return apply_configuration(partition, &reader, error);
    case STATE_SEGMENT:
        return message_log_restore_segment(&partition->log, value, error);
    case STATE_CONSUMER:
        return check_consumer_id(key.item, error) &&
               consumer_restore(&partition->consumer, value, error) &&
               check_cursor(partition, error);
    case STATE_IDS:
        return restore_ids(partition, key.item, value, error);
    default:
        return error_set(error, ERROR_NEWER_FORMAT, "entry kind %" PRIu32 " needs a newer Dray",
                         key.kind);
    }
}
