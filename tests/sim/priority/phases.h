/* phases.h: the looks into a broker and its disk that aim faults at a priority partition's upkeep.
 */
#pragma once

#include "stage.h"

#define CHANGES_SUFFIX ".changes.seg"
#define CONTENTS_SUFFIX ".contents.seg"

/* In the order of their rows in the tally. */
enum phase {
    PHASE_LOADING,
    PHASE_RESTATING,
    PHASE_TRIMMING, /* the trim is decided, and its files are still there */
    PHASE_COMPACTING,
    PHASE_END,
};

struct files {
    guint count;
    uint64_t bytes;
};

struct files files_of(const struct sim_disk *disk, uint32_t partition, const char *suffix);

bool phase_is_under_way(struct owner owner, uint32_t partition, enum phase phase);

static inline void phase_count_crash(struct sim *sim, enum phase phase)
{
    sim_count(sim, (enum tally_event)(TALLY_CRASH_IN_LOAD + (int)phase));
}
