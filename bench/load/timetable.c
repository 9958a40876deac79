#include "load/timetable.h"

#include "base/units.h"
#include "load/fail.h"

#include <inttypes.h>

enum {
    CATCH_UP_MS = SECOND_MS,
    SHUFFLE_ROUNDS = 3,
    US_PER_MS = 1000,
};

static uint64_t wall_ms(void)
{
    return (uint64_t)g_get_real_time() / US_PER_MS;
}

/* Each step permutes the numbers below a power of two. Repeating them until the result is below
 * `count` permutes the numbers below that. */
static uint64_t shuffle(uint64_t number, uint64_t count)
{
    unsigned bits = g_bit_storage(count);
    uint64_t mask = (UINT64_C(1) << bits) - 1;
    do {
        for (int i = 0; i < SHUFFLE_ROUNDS; i++) {
            number = (number + 1) * UINT64_C(0x9e3779b97f4a7c15) & mask;
            number ^= number >> (bits + 1) / 2;
        }
    } while (number >= count);
    return number;
}

uint64_t timetable_due_ms(const struct timetable *timetable, uint64_t sequence)
{
    return timetable->first_due_ms + shuffle(sequence, timetable->count);
}

void timetable_watch(struct timetable *timetable, int64_t duration_us)
{
    timetable->watch_from_ms = MAX(wall_ms() + CATCH_UP_MS, timetable->first_due_ms);
    timetable->watch_until_ms = timetable->watch_from_ms + (uint64_t)duration_us / US_PER_MS;
    if (timetable->watch_until_ms > timetable->first_due_ms + timetable->count)
        fail("the last message falls due before the watch would end: fill a larger backlog, or "
             "lower --seconds");
    timetable->lateness_us = g_array_new(FALSE, FALSE, sizeof(uint32_t));
}

void timetable_note_arrival(struct timetable *timetable, uint64_t sequence)
{
    uint64_t due_ms = timetable_due_ms(timetable, sequence);
    int64_t late_us = g_get_real_time() - (int64_t)due_ms * US_PER_MS;
    if (late_us < 0)
        fail("message %" PRIu64 " arrived %" PRId64 " us early", sequence, -late_us);
    if (due_ms >= timetable->watch_until_ms)
        return;
    timetable->arrived++;
    if (due_ms >= timetable->watch_from_ms)
        g_array_append_vals(timetable->lateness_us, &(uint32_t){(uint32_t)late_us}, 1);
}

static uint64_t awaited_count(const struct timetable *timetable)
{
    return timetable->watch_until_ms - timetable->first_due_ms;
}

bool timetable_is_met(const struct timetable *timetable)
{
    return timetable->arrived == awaited_count(timetable);
}

void timetable_require_progress(const struct timetable *timetable, int patience_s)
{
    if (wall_ms() > timetable->watch_until_ms + (uint64_t)patience_s * SECOND_MS)
        fail("%" PRIu64 " of the %" PRIu64
             " messages that fell due had not arrived %d s after the watch",
             awaited_count(timetable) - timetable->arrived, awaited_count(timetable), patience_s);
}

struct percentiles timetable_take_lateness(struct timetable *timetable)
{
    g_autoptr(GArray) lateness_us = g_steal_pointer(&timetable->lateness_us);
    return percentiles_of(lateness_us);
}
