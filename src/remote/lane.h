/* lane.h: records that wait to be sent in order, and how many of them go in the next batch. Pure.
 */
#pragma once

#include "base/list.h"
#include "store/message.h"

#define LANE_MAX_BATCH_BYTES (960 * KIB) /* a larger record goes alone */
#define LANE_MIN_BATCH_BYTES (64 * KIB)

enum {
    LANE_MAX_BATCH_RECORDS = 1000,
    LANE_OLD_BATCH_RECORDS = 100, /* what some targets take */
};

/* A message, as it stands in a batch. */
struct lane_record {
    struct link in_lane;
    uint64_t offset;
    uint64_t time_ms;
    uint64_t expires_ms; /* or NEVER */
    size_t size;
    char text[];
};

struct record_lane {
    bool with_options; /* ids, headers and times to live, for a target that knows them */
    uint64_t delay_ms; /* the link's, which puts an expiry off by as much */

    struct list records;
    uint32_t count;
    uint64_t held_bytes;
    uint64_t next_expiry_ms; /* no record expires sooner */
    uint32_t out;            /* so many from the first are in a batch that awaits its answer */

    /* While a refused record is being tracked down: it is among the first `suspects`. */
    uint32_t suspects;
    bool is_last_suspect_guilty;

    uint64_t max_batch_bytes;
    uint32_t successes; /* since that last changed */
};

void lane_init(struct record_lane *lane, bool with_options, uint64_t delay_ms);
void lane_clear(struct record_lane *lane);

/* Which of `count` lanes a message takes. A key always takes the same. */
uint32_t lane_choose(const struct message *message, uint32_t count);

/* Appends the members of a batch's element, but for its time to live, which runs on. */
void lane_encode(const struct record_lane *lane, const struct message *message,
                 struct buffer *text);

void lane_add(struct record_lane *lane, const struct message *message, struct slice text);

/* NULL if it is empty. */
const struct lane_record *lane_first(const struct record_lane *lane);

/* These two are not for while a batch is out. */
void lane_drop_first(struct record_lane *lane);
void lane_drop_expired(struct record_lane *lane, uint64_t now_ms);

/* Drops all but the first record and those that are out. Returns the lowest offset that it dropped,
 * or UINT64_MAX. */
uint64_t lane_shed(struct record_lane *lane);

/* Appends the body of a batch. No record may have expired. One of the next four then says what
 * became of it. */
void lane_begin_batch(struct record_lane *lane, uint32_t max_records, uint64_t now_ms,
                      struct buffer *body);

void lane_note_stored(struct record_lane *lane);

/* It is to be sent again, after lane_note_slow at half the size. */
void lane_note_unsent(struct record_lane *lane);
void lane_note_slow(struct record_lane *lane);

/* `culprit` is an index in the batch, or negative if the target named none. True if the first
 * record is at fault, and false if a smaller batch has yet to show which is. */
bool lane_note_refused(struct record_lane *lane, int culprit);
