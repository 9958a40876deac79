/* check.h: finds out whether a topic on a remote is fit to be copied to. It stores nothing there.
 */
#pragma once

#include "remote/sender.h"

#define CHECK_TIMEOUT_MS (15 * SECOND_MS)

enum {
    CHECK_ID_DIGITS = 16,
};

struct check_subject {
    const char *topic;
    uint64_t source_id;         /* the parent's; 0 if there is none to compare with */
    struct slice source_schema; /* empty for none */
    bool is_recheck;            /* only the topic's id and children */
};

struct check_findings {
    enum condition condition;
    uint64_t retry_after_ms;
    char target_id[CHECK_ID_DIGITS + 1]; /* empty if it is not known */
    bool target_is_dray;
    bool target_has_schema;
    uint32_t max_messages; /* in a batch */
    bool takes_zstd;
    uint64_t round_trip_us;
    uint64_t certificate_expires_at_ms;
};

/* Set `done` and zero the rest. The caller keeps it alive until `done` runs or it is cancelled, and
 * may then use it again. */
struct check {
    void (*done)(struct check *check);
    struct check_findings findings;

    struct sender *sender;
    struct runtime *runtime;
    struct destination *destination; /* NULL unless it is under way */
    struct exchange exchange;
    char *topic;
    uint64_t source_id;
    struct buffer source_schema;
    bool is_recheck;
    size_t step;
    uint64_t deadline_ms;
};

/* Copies `subject`. */
void check_start(struct check *check, struct sender *sender, struct runtime *runtime,
                 struct destination *destination, const struct check_subject *subject);

/* Accepts one that is not under way. `done` does not run. */
void check_cancel(struct check *check);
