/* kept_files.h: the few segment files that stay open for point reads. One pull from a large queue
 * touches dozens of files, and opening each costs more than reading from it. */
#pragma once

#include "store/disk.h"
#include "store/segment.h"

struct kept_files {
    struct list segments; /* the least lately used first */
    uint32_t count;
};

/* For a pinned segment. True if its file may be kept, which then holds until it is unpinned. */
bool kept_files_admit(struct segment *segment);

/* For a job, on any thread, and a segment that was admitted. The file is lent, and only for
 * reading. On failure, fills `error` and returns NULL. */
struct disk_file *kept_files_open(struct segment *segment, struct error *error);

/* Closes its file, if that is kept. The segment must not be pinned. */
void kept_files_release(struct segment *segment);
