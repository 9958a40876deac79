#include "load/hand.h"

#include "load/digits.h"
#include "load/fail.h"
#include "load/scan.h"

#include <inttypes.h>
#include <xxhash.h>

#define ID_PREFIX "page-"

/* Scores are as long as times in milliseconds, and seldom equal. */
#define LEAST_SCORE UINT64_C(1000000000000)
#define SCORE_SPAN UINT64_C(1000000000)

void hand_append_id(struct buffer *out, uint64_t sequence)
{
    buffer_append(out, SLICE(ID_PREFIX));
    digits_append(out, sequence, HAND_ID_BYTES - SLICE(ID_PREFIX).size);
}

static uint64_t later_score(struct held_message message)
{
    return message.score + 1 + XXH3_64bits(&message, sizeof message) % SCORE_SPAN;
}

uint64_t hand_first_score(uint64_t sequence)
{
    return later_score((struct held_message){sequence, LEAST_SCORE});
}

static bool is_id_of(struct slice id, uint64_t sequence)
{
    uint64_t number = 0;
    return id.size == HAND_ID_BYTES && scan_literal(&id, SLICE(ID_PREFIX)) &&
           scan_decimal(&id, &number) && id.size == 0 && number == sequence;
}

void hand_take(struct hand *hand, struct session *session, struct slice id,
               struct held_message message)
{
    if (!is_id_of(id, message.sequence))
        fail_quoting("a message arrived with another's payload", id);
    if (message.score <= LEAST_SCORE)
        fail_quoting("a message arrived with a score that it was never given", id);
    if (session->received == session->count)
        fail("a pull of %" PRIu32 " messages gave more", session->count);
    hand->messages[session->received++] = message;
}

struct held_message hand_release(const struct hand *hand, struct session *session, uint32_t index)
{
    struct held_message message = hand->messages[index];
    ledger_release(session->ledger, message.sequence);
    message.score = later_score(message);
    return message;
}
