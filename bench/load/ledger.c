#include "load/ledger.h"

#include "load/digits.h"
#include "load/fail.h"
#include "load/payloads.h"
#include "load/scan.h"

#include <inttypes.h>
#include <jansson.h>
#include <limits.h>

#define OPENING SLICE("{\"seq\":\"")
#define QUOTED_OPENING SLICE("{\\\"seq\\\":\\\"")

enum {
    SEQUENCE_DIGITS = 10,
};

struct ledger {
    struct slice opening;
    GPtrArray *tails; /* of GString: what follows the sequence number */
    uint8_t *seen;    /* a bit for each message; pages that stay zero cost nothing */
    uint64_t sent_count;
    uint64_t seen_count;
};

static size_t stamp_size(const struct ledger *ledger)
{
    return ledger->opening.size + SEQUENCE_DIGITS;
}

static void quote(GString *text)
{
    json_auto_t *string = json_stringn(text->str, text->len);
    g_autofree char *quoted = json_dumps(string, JSON_ENCODE_ANY);
    g_string_assign(text, quoted + 1);
    g_string_truncate(text, text->len - 1);
}

struct ledger *ledger_open(const char *path, uint64_t earlier, bool is_quoted)
{
    struct ledger *ledger = g_new(struct ledger, 1);
    *ledger = (struct ledger){
        .opening = is_quoted ? QUOTED_OPENING : OPENING,
        .tails = path != NULL ? payloads_read(path) : payloads_invent(),
        .seen = g_malloc0(LEDGER_MAX_MESSAGES / CHAR_BIT),
        .sent_count = earlier,
    };
    for (guint i = 0; i < ledger->tails->len; i++) {
        GString *tail = g_ptr_array_index(ledger->tails, i);
        bool has_members = tail->str[1 + strspn(tail->str + 1, " \t")] != '}';
        g_string_prepend(g_string_erase(tail, 0, 1), has_members ? "\"," : "\"");
        if (is_quoted)
            quote(tail);
        if (stamp_size(ledger) + tail->len > LEDGER_MAX_PAYLOAD_BYTES)
            fail("payload %u is over the limit of %d bytes", i + 1, LEDGER_MAX_PAYLOAD_BYTES);
    }
    return ledger;
}

void ledger_close(struct ledger *ledger)
{
    g_ptr_array_unref(ledger->tails);
    g_free(ledger->seen);
    g_free(ledger);
}

static struct slice tail_of(const struct ledger *ledger, uint64_t sequence)
{
    const GString *tail = g_ptr_array_index(ledger->tails, sequence % ledger->tails->len);
    return slice_of(tail->str, tail->len);
}

static bool was_seen(const struct ledger *ledger, uint64_t sequence)
{
    return (ledger->seen[sequence / CHAR_BIT] & 1U << sequence % CHAR_BIT) != 0;
}

uint64_t ledger_sent(const struct ledger *ledger)
{
    return ledger->sent_count;
}

size_t ledger_next_size(const struct ledger *ledger, uint32_t skipped)
{
    return stamp_size(ledger) + tail_of(ledger, ledger->sent_count + skipped).size;
}

void ledger_send(struct ledger *ledger, struct buffer *out)
{
    uint64_t sequence = ledger->sent_count++;
    buffer_append(out, ledger->opening);
    digits_append(out, sequence, SEQUENCE_DIGITS);
    buffer_append(out, tail_of(ledger, sequence));
}

uint64_t ledger_receive_from(struct ledger *ledger, struct slice *rest)
{
    struct slice payload = *rest;
    uint64_t sequence = 0;
    if (!scan_literal(rest, ledger->opening) || !scan_decimal(rest, &sequence) ||
        sequence >= ledger->sent_count)
        fail_quoting("a message arrived that was never sent", payload);
    if (payload.size - rest->size != stamp_size(ledger) ||
        !scan_literal(rest, tail_of(ledger, sequence)))
        fail_quoting("a message arrived altered", payload);
    if (was_seen(ledger, sequence))
        fail("message %" PRIu64 " arrived twice", sequence);
    ledger->seen[sequence / CHAR_BIT] |= (uint8_t)(1U << sequence % CHAR_BIT);
    ledger->seen_count++;
    return sequence;
}

uint64_t ledger_receive(struct ledger *ledger, struct slice payload)
{
    struct slice rest = payload;
    uint64_t sequence = ledger_receive_from(ledger, &rest);
    if (rest.size > 0)
        fail_quoting("a message arrived altered", payload);
    return sequence;
}

void ledger_release(struct ledger *ledger, uint64_t sequence)
{
    ledger->seen[sequence / CHAR_BIT] &= (uint8_t) ~(1U << sequence % CHAR_BIT);
    ledger->seen_count--;
}

void ledger_require_all_seen(const struct ledger *ledger)
{
    if (ledger->seen_count == ledger->sent_count)
        return;
    uint64_t first = 0;
    while (was_seen(ledger, first))
        first++;
    fail("%" PRIu64 " of %" PRIu64 " messages never arrived; the first is number %" PRIu64,
         ledger->sent_count - ledger->seen_count, ledger->sent_count, first);
}
