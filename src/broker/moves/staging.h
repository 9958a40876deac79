/* staging.h: the segment files that a move's target has fetched, and that its journal does not yet
 * name. They lie among the other segments, under the names that they will keep, so a start removes
 * any that a crash has left. Each is durable once it is as long as its latest listing says. */
#pragma once

#include "base/runtime.h"
#include "broker/moves/protocol.h"
#include "store/segment_span.h"

struct broker;

struct staging {
    struct broker *broker;
    struct partition_id partition;
    void (*stored)(struct staging *staging, const struct error *failure); /* NULL on success */

    uint64_t run;  /* of the source, when it gave the files */
    uint64_t stay; /* 0 until there has been a listing */
    GTree *files;
    GQueue incomplete; /* of those */
    uint64_t missing_bytes;
    bool has_unsynced_names;

    /* The write under way. */
    bool is_storing;
    struct job job;
    struct buffer answer;
    struct staged_write {
        struct segment_span span;
        const char *bytes;
        bool completes;
    } writes[MOVE_MAX_SPANS];
    size_t write_count;
    uint64_t floor_bytes;
    enum save_outcome outcome;
    struct error result;
};

void staging_init(struct staging *staging, struct broker *broker, struct partition_id partition,
                  void (*stored)(struct staging *staging, const struct error *failure));

/* Frees the memory, and unlinks the files unless the broker has stopped. */
void staging_clear(struct staging *staging);

/* Unlinks the files. The next listing begins a new stay. */
void staging_discard(struct staging *staging);

/* Unlinks the files that the source no longer has, and notes what is missing of the others. */
bool staging_follow(struct staging *staging, const struct listing *listing, struct error *error);

static inline bool staging_is_complete(const struct staging *staging)
{
    return staging->incomplete.length == 0;
}

/* Appends the body of a MOVE_READ. */
void staging_ask(const struct staging *staging, uint64_t budget_bytes, struct buffer *question);

/* Copies the answer to that, and writes it if `floor_bytes` of the disk stay free. On true,
 * `stored` runs later, and nothing else may be called until then. After a failure, discard the
 * files. */
bool staging_store(struct staging *staging, struct slice answer, uint64_t floor_bytes,
                   struct error *error);

/* Gives up the file that a state entry describes, which is about to be journaled. False unless
 * exactly that is here. */
bool staging_hand_over(struct staging *staging, enum log_kind kind, struct slice description,
                       struct error *error);
