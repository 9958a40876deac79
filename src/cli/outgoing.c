#include "cli/outgoing.h"

#include "base/assert.h"
#include "base/base64.h"
#include "base/json_scan.h"
#include "base/json_write.h"

/* Whitespace around a value would be lost in the batch's own JSON. */
static bool is_exactly_one_value(struct slice payload)
{
    struct json_scanner scanner = json_scanner_of(payload);
    struct json_span value;
    return json_scan_value(&scanner, &value) && value.text.size == payload.size;
}

static void append_number(struct buffer *body, struct slice quoted_name, uint64_t number)
{
    buffer_append(body, quoted_name);
    buffer_append_byte(body, ':');
    buffer_append_decimal(body, number);
    buffer_append_byte(body, ',');
}

static void append_options(struct buffer *body, const struct envelope *envelope)
{
    if (envelope->id.size > 0) {
        buffer_append(body, SLICE("\"id\":"));
        json_write_string(body, envelope->id);
        buffer_append_byte(body, ',');
    }
    if (envelope->timing == ENVELOPE_DELAY)
        append_number(body, SLICE("\"delay_ms\""), envelope->timing_ms);
    if (envelope->timing == ENVELOPE_AT)
        append_number(body, SLICE("\"deliver_at_ms\""), envelope->timing_ms);
    if (envelope->ttl_ms > 0)
        append_number(body, SLICE("\"ttl_ms\""), envelope->ttl_ms);
    if (envelope->headers.size > 0) {
        buffer_append(body, SLICE("\"headers\":"));
        buffer_append(body, envelope->headers);
        buffer_append_byte(body, ',');
    }
}

void outgoing_add(struct outgoing *batch, struct slice payload, const struct envelope *envelope)
{
    struct buffer *body = &batch->body;
    buffer_append(body, batch->count++ == 0 ? SLICE("{\"messages\":[{") : SLICE(",{"));
    if (envelope->key.size > 0) {
        buffer_append(body, SLICE("\"key_encoding\":\"base64\",\"key\":\""));
        base64_append(body, envelope->key);
        buffer_append(body, SLICE("\","));
    }
    if (envelope->has_partition)
        append_number(body, SLICE("\"partition\""), envelope->partition);
    append_options(body, envelope);
    if (is_exactly_one_value(payload)) {
        buffer_append(body, SLICE("\"payload\":"));
        buffer_append(body, payload);
    } else {
        buffer_append(body, SLICE("\"payload_encoding\":\"base64\",\"payload\":\""));
        base64_append(body, payload);
        buffer_append_byte(body, '"');
    }
    buffer_append_byte(body, '}');
}

struct slice outgoing_finish(struct outgoing *batch)
{
    ASSERT(batch->count > 0);
    buffer_append(&batch->body, SLICE("]}"));
    struct slice body = buffer_slice(&batch->body);
    batch->body.size = 0;
    batch->count = 0;
    return body;
}

void outgoing_free(struct outgoing *batch)
{
    buffer_free(&batch->body);
}
