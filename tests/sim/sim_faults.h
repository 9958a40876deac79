/* sim_faults.h: how the simulated disk's calls meet the faults that a test has armed. */
#pragma once

#include "sim_disk.h"

enum verdict {
    VERDICT_PROCEED,
    VERDICT_FAIL,   /* the call may have part of its effect */
    VERDICT_REFUSE, /* it has none */
};

/* Every call starts here, and takes its time here. Fills `error` unless the call is to proceed. */
enum verdict faults_judge(struct sim_disk *disk, enum disk_call call, const char *path,
                          struct error *error);

/* Whether a sync is to do nothing. */
bool faults_ignore(const struct sim_disk *disk, enum disk_call call, const char *path);

/* The file's bytes from `start` up to `end` are being replaced. */
void faults_overwrite_flip(struct sim_disk *disk, const struct sim_file *file, uint64_t start,
                           uint64_t end);
