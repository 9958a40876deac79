/* sim_file.h: one file's bytes, as the page cache shows them and as the device holds them. */
#pragma once

#include "sim.h"

#include "base/buffer.h"

/* What becomes of changes that were not synced. */
enum fate {
    FATE_ANY,
    FATE_KEPT,
    FATE_DROPPED,
    FATE_MIXED, /* each sector, size and name is kept, dropped or garbled on its own */
};

struct sim_file {
    bool is_directory;
    struct buffer cache;
    struct buffer device;
    GArray *unsynced; /* the writes and truncations that lead from `device` to `cache` */
    bool diverged;    /* a failed sync left clean pages that the device lacks */

    uint32_t names; /* in the cache's view of the directories */
    uint32_t handles;
    uint32_t failed_process; /* the last in which a sync failed, or 0 */
};

/* The result is counted: release it with sim_file_release. */
struct sim_file *sim_file_create(void);
struct sim_file *sim_file_acquire(struct sim_file *file);
void sim_file_release(void *file);

void sim_file_write(struct sim_file *file, uint64_t position, struct slice bytes);
void sim_file_truncate(struct sim_file *file, uint64_t size);
void sim_file_sync(struct sim_file *file);

/* As on Linux, the pages count as clean afterwards, whatever reached the device. */
void sim_file_fail_sync(struct sim_file *file, struct sim *sim);

void sim_file_drop_cache(struct sim_file *file);
void sim_file_lose_power(struct sim_file *file, struct sim *sim, enum fate fate);

/* Changes a byte wherever it is held. */
void sim_file_flip(struct sim_file *file, uint64_t position, uint8_t mask);

/* Turns FATE_ANY into one of the others. */
enum fate fate_choose(enum fate fate, struct sim *sim);

/* Whether one change survives under a fate that has been chosen. */
bool fate_spares(enum fate fate, struct sim *sim);
