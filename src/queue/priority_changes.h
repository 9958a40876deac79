/* priority_changes.h: the stored form of all that happens to priority queues.
 *
 * A run is changes, one after another. Each is its kind and then its fields. A score is the 8 bytes
 * of a double, names and breakpoints are byte strings, and all else is varints (base/wire.h).
 *
 *   kind  name        fields
 *      1  message     slot, serial, queue, id, standing, score, counters, use, expires_ms,
 *                     the content's size and offset
 *      2  standing    target, standing
 *      3  ack         target, standing, score, counters, use
 *      4  nack        target, standing, score, counters
 *      5  removal     target
 *      6  limit       queue, max_elements
 *      7  drop queue  queue
 *      8  drop all
 *      9  update      target, standing, score, counters, expires_ms, the content's size and offset
 *
 *   target    slot, and the low 14 bits of the serial
 *   standing  2 * state + is_overdue; then until_ms, unless it waits
 *   counters  acks, nacks, 2 * streak + is_streak_of_acks
 *   use       used_ms, breakpoint
 *
 * No value depends on an earlier one. A `message` replaces whatever has its slot, and whatever has
 * its queue and id. A change whose target is not there does nothing. So runs may be applied from
 * any point on, and give exactly those messages that they state whole. The serial in a target keeps
 * a message whose removal was in a lost run from taking the changes of its slot's next tenant. */
#pragma once

#include "base/wire.h"
#include "queue/priority.h"

enum {
    CHANGE_NUMBER_BITS = 48, /* of a time, a serial or an offset */
    CHANGE_TARGET_SERIALS = 1 << 14,
    CHANGE_MESSAGE_BYTES = 44, /* roughly, without the names and the breakpoint */
    CHANGE_LIMIT_BYTES = 8,    /* roughly, without the name */
};

#define CHANGE_MAX_NUMBER ((UINT64_C(1) << CHANGE_NUMBER_BITS) - 1)

/* These numbers are stored. */
enum change_kind {
    CHANGE_MESSAGE = 1,
    CHANGE_STANDING = 2,
    CHANGE_ACK = 3,
    CHANGE_NACK = 4,
    CHANGE_REMOVAL = 5,
    CHANGE_LIMIT = 6,
    CHANGE_DROP_QUEUE = 7,
    CHANGE_DROP_ALL = 8,
    CHANGE_UPDATE = 9,
    CHANGE_KIND_END,
};

/* Only the fields of its kind have a meaning. */
struct change {
    enum change_kind kind;
    uint32_t slot;
    uint64_t serial; /* rises with each message that is created */
    struct slice queue;
    struct slice id;

    enum priority_state state;
    bool is_overdue; /* a lease has run out since it got its score, so its rank is 0 */
    uint64_t until_ms;
    double score;

    uint32_t acks;
    uint32_t nacks;
    uint32_t streak; /* how many of the latest settles were alike */
    bool is_streak_of_acks;

    uint64_t used_ms;
    struct slice breakpoint;

    uint64_t expires_ms;
    struct content_place content;
    uint64_t max_elements;
};

void change_encode(const struct change *change, struct buffer *out);

/* Checks every field against its limits. The slices are lent from the reader's bytes. */
bool change_decode(struct wire_reader *reader, struct change *change, struct error *error);

/* For scores from +0 up, these are in the same order as the scores. */
static inline uint64_t score_bits(double score)
{
    uint64_t bits;
    memcpy(&bits, &score, sizeof bits);
    return bits;
}
