#include "remote/lane.h"

#include "base/base64.h"
#include "base/json_scan.h"
#include "base/json_write.h"
#include "base/utf8.h"
#include "catalog/topic.h"
#include "store/headers.h"
#include "store/headers_json.h"

#include <glib.h>
#include <xxhash.h>

#define BATCH_START SLICE("{\"messages\":[")
#define BATCH_END SLICE("]}")

enum {
    SUCCESSES_TO_GROW = 16,
};

/* Records */

uint32_t lane_choose(const struct message *message, uint32_t count)
{
    if (count == 1 || message->key.size == 0)
        return (uint32_t)(message->offset % count);
    return (uint32_t)(XXH3_64bits(message->key.data, message->key.size) % count);
}

static void append_base64(struct buffer *text, const char *field, struct slice bytes)
{
    buffer_append_byte(text, '"');
    base64_append(text, bytes);
    buffer_printf(text, "\",\"%s_encoding\":\"base64\"", field);
}

/* A target would not keep the whitespace around a value. */
static bool is_bare_json(const struct message *message)
{
    struct slice payload = message->payload;
    return payload.size > 0 && !g_ascii_isspace(payload.data[0]) &&
           !g_ascii_isspace(payload.data[payload.size - 1]) &&
           (message->is_json || json_is_valid(payload));
}

static void append_headers(struct buffer *text, struct slice all)
{
    struct buffer clients = {0};
    headers_put_clients(&clients, all);
    headers_json_append(text, buffer_slice(&clients));
    buffer_free(&clients);
}

void lane_encode(const struct record_lane *lane, const struct message *message, struct buffer *text)
{
    buffer_append(text, SLICE("\"payload\":"));
    if (is_bare_json(message))
        buffer_append(text, message->payload);
    else
        append_base64(text, "payload", message->payload);
    if (message->key.size > 0) {
        buffer_append(text, SLICE(",\"key\":"));
        if (utf8_is_valid(message->key))
            json_write_string(text, message->key);
        else
            append_base64(text, "key", message->key);
    }
    /* A batch has no place for an id that is not UTF-8. */
    if (lane->with_options && message->id.size > 0 && utf8_is_valid(message->id)) {
        buffer_append(text, SLICE(",\"id\":"));
        json_write_string(text, message->id);
    }
    if (lane->with_options && message->headers.size > 0)
        append_headers(text, message->headers);
}

/* The queue */

void lane_init(struct record_lane *lane, bool with_options, uint64_t delay_ms)
{
    *lane = (struct record_lane){
        .with_options = with_options,
        .delay_ms = delay_ms,
        .next_expiry_ms = NEVER,
        .max_batch_bytes = LANE_MAX_BATCH_BYTES,
    };
    list_init(&lane->records);
}

void lane_clear(struct record_lane *lane)
{
    lane->out = 0;
    while (lane->count > 0)
        lane_drop_first(lane);
}

void lane_add(struct record_lane *lane, const struct message *message, struct slice text)
{
    struct lane_record *record = g_malloc(sizeof *record + text.size);
    *record = (struct lane_record){
        .offset = message->offset,
        .time_ms = message->time_ms,
        .expires_ms = message->expires_ms > 0 ? message->expires_ms + lane->delay_ms : NEVER,
        .size = text.size,
    };
    memcpy(record->text, text.data, text.size);
    list_append(&lane->records, &record->in_lane);
    lane->count++;
    lane->held_bytes += sizeof *record + text.size;
    lane->next_expiry_ms = MIN(lane->next_expiry_ms, record->expires_ms);
}

const struct lane_record *lane_first(const struct record_lane *lane)
{
    return list_owner(&lane->records, lane->records.ends.next,
                      offsetof(struct lane_record, in_lane));
}

/* Returns its offset. */
static uint64_t drop(struct record_lane *lane, struct link *link)
{
    g_autofree struct lane_record *record = CONTAINER_OF(link, struct lane_record, in_lane);
    link_remove(link);
    lane->count--;
    lane->held_bytes -= sizeof *record + record->size;
    return record->offset;
}

void lane_drop_first(struct record_lane *lane)
{
    ASSERT(lane->out == 0 && lane->count > 0);
    drop(lane, list_first(&lane->records));
    lane->suspects -= lane->suspects > 0;
}

void lane_drop_expired(struct record_lane *lane, uint64_t now_ms)
{
    ASSERT(lane->out == 0);
    if (lane->next_expiry_ms > now_ms)
        return;
    lane->next_expiry_ms = NEVER;
    for (struct link *link = lane->records.ends.next; link != &lane->records.ends;) {
        struct lane_record *record = CONTAINER_OF(link, struct lane_record, in_lane);
        link = link->next;
        if (record->expires_ms <= now_ms)
            drop(lane, &record->in_lane);
        else
            lane->next_expiry_ms = MIN(lane->next_expiry_ms, record->expires_ms);
    }
}

uint64_t lane_shed(struct record_lane *lane)
{
    uint64_t lowest = UINT64_MAX;
    while (lane->count > MAX(lane->out, 1))
        lowest = drop(lane, lane->records.ends.previous);
    return lowest;
}

/* Batches */

static void append_element(const struct record_lane *lane, const struct lane_record *record,
                           uint64_t now_ms, struct buffer *body)
{
    buffer_append(body, lane->out > 0 ? SLICE(",{") : SLICE("{"));
    buffer_append(body, slice_of(record->text, record->size));
    if (lane->with_options && record->expires_ms != NEVER) {
        buffer_append(body, SLICE(",\"ttl_ms\":"));
        buffer_append_decimal(body, MIN(record->expires_ms - now_ms, TOPIC_MAX_TTL_MS));
    }
    buffer_append_byte(body, '}');
}

void lane_begin_batch(struct record_lane *lane, uint32_t max_records, uint64_t now_ms,
                      struct buffer *body)
{
    ASSERT(lane->out == 0 && lane->count > 0 && lane->next_expiry_ms > now_ms);
    if (lane->suspects > 0) {
        uint32_t likely_sound =
            lane->is_last_suspect_guilty ? lane->suspects - 1 : lane->suspects / 2;
        max_records = CLAMP(likely_sound, 1, max_records);
    }
    buffer_append(body, BATCH_START);
    LIST_FOR_EACH_OF (struct lane_record, in_lane, record, &lane->records) {
        size_t size_before = body->size;
        append_element(lane, record, now_ms, body);
        if (lane->out > 0 && body->size + BATCH_END.size > lane->max_batch_bytes) {
            body->size = size_before;
            break;
        }
        if (++lane->out == max_records)
            break;
    }
    buffer_append(body, BATCH_END);
}

void lane_note_unsent(struct record_lane *lane)
{
    lane->out = 0;
}

void lane_note_stored(struct record_lane *lane)
{
    uint32_t stored = lane->out;
    lane->out = 0;
    while (stored-- > 0)
        lane_drop_first(lane);
    if (++lane->successes == SUCCESSES_TO_GROW) {
        lane->max_batch_bytes = MIN(2 * lane->max_batch_bytes, LANE_MAX_BATCH_BYTES);
        lane->successes = 0;
    }
}

void lane_note_slow(struct record_lane *lane)
{
    lane->out = lane->successes = 0;
    lane->max_batch_bytes = MAX(lane->max_batch_bytes / 2, LANE_MIN_BATCH_BYTES);
}

bool lane_note_refused(struct record_lane *lane, int culprit)
{
    lane->is_last_suspect_guilty = culprit >= 0 && (uint32_t)culprit < lane->out;
    lane->suspects = lane->is_last_suspect_guilty ? (uint32_t)culprit + 1 : lane->out;
    lane->out = 0;
    return lane->suspects == 1;
}
