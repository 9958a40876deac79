/* timetable.h: when each message of a delayed backlog falls due, and how late it then arrives.
 *
 * One message falls due each millisecond, in a shuffled order that depends only on how many there
 * are. So a later process can tell what is due without being told. Times are Unix times. */
#pragma once

#include "load/percentiles.h"

#include <stdbool.h>

struct timetable {
    uint64_t first_due_ms; /* 0 if messages are not delayed */
    uint64_t count;

    /* Those due from `watch_from_ms` up to, and not at, `watch_until_ms` are timed. */
    uint64_t watch_from_ms;
    uint64_t watch_until_ms;
    uint64_t arrived;    /* of all that are due before `watch_until_ms` */
    GArray *lateness_us; /* of uint32_t */
};

uint64_t timetable_due_ms(const struct timetable *timetable, uint64_t sequence);

/* The watch starts a second from now, so that those already due can be consumed first. */
void timetable_watch(struct timetable *timetable, int64_t duration_us);

/* Fails the run if the message is early. */
void timetable_note_arrival(struct timetable *timetable, uint64_t sequence);

/* Whether every message that is due before the watch ends has arrived. */
bool timetable_is_met(const struct timetable *timetable);

/* Fails the run if that is still not so, `patience_s` after the end. */
void timetable_require_progress(const struct timetable *timetable, int patience_s);

/* Ends the watch. */
struct percentiles timetable_take_lateness(struct timetable *timetable);
