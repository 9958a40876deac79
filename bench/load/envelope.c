#include "load/envelope.h"

#include "load/digits.h"
#include "load/fail.h"
#include "load/scan.h"

#include <inttypes.h>

#define ID_OPENING SLICE(",\"id\":\"order-")
#define KEY_OPENING SLICE(",\"key\":\"customer-")
#define DUE_OPENING SLICE(",\"deliver_at_ms\":")

enum {
    ID_DIGITS = 14, /* for an id of 20 bytes */
    KEY_DIGITS = 6,
    DUE_DIGITS = 13,
};

size_t envelope_size(const struct envelope *envelope)
{
    return (envelope->has_ids ? ID_OPENING.size + ID_DIGITS + 1 : 0) +
           (envelope->keys > 0 ? KEY_OPENING.size + KEY_DIGITS + 1 : 0) +
           (envelope->timetable.first_due_ms > 0 ? DUE_OPENING.size + DUE_DIGITS : 0);
}

/* One of the connection's keys at random, so some repeat within a batch. */
static uint64_t choose_key(const struct envelope *envelope, uint32_t connection, uint64_t sequence)
{
    uint32_t own_keys = (envelope->keys - connection - 1) / envelope->connections + 1;
    uint64_t mixed = sequence * UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0xbf58476d1ce4e5b9);
    return connection + ((mixed >> 32) * own_keys >> 32) * envelope->connections;
}

void envelope_append(const struct envelope *envelope, uint32_t connection, uint64_t sequence,
                     struct buffer *out)
{
    if (envelope->has_ids) {
        buffer_append(out, ID_OPENING);
        digits_append(out, sequence, ID_DIGITS);
        buffer_append_byte(out, '"');
    }
    if (envelope->keys > 0) {
        buffer_append(out, KEY_OPENING);
        digits_append(out, choose_key(envelope, connection, sequence), KEY_DIGITS);
        buffer_append_byte(out, '"');
    }
    if (envelope->timetable.first_due_ms > 0) {
        buffer_append(out, DUE_OPENING);
        digits_append(out, timetable_due_ms(&envelope->timetable, sequence), DUE_DIGITS);
    }
}

static void check_order(struct envelope *envelope, uint64_t sequence, struct slice members)
{
    uint64_t key = 0;
    if (!scan_past(&members, KEY_OPENING) || !scan_decimal(&members, &key) || key >= envelope->keys)
        fail("message %" PRIu64 " arrived without one of the run's keys", sequence);
    if (sequence < envelope->next_by_key[key])
        fail("message %" PRIu64 " arrived after message %" PRIu64 ", which has the same key",
             sequence, envelope->next_by_key[key] - 1);
    envelope->next_by_key[key] = sequence + 1;
}

void envelope_receive(struct envelope *envelope, uint64_t sequence, struct slice members)
{
    if (envelope->keys > 0)
        check_order(envelope, sequence, members);
    if (envelope->timetable.first_due_ms > 0)
        timetable_note_arrival(&envelope->timetable, sequence);
}
