/* segment_writer.h: the one bounded buffer between the loop and all segment files. A flush writes
 * everything that is buffered, in the background and without syncing: until the next checkpoint,
 * the journal is what keeps it safe. Each flush also measures the free disk space. */
#pragma once

#include "base/runtime.h"
#include "store/segment.h"

struct segment_writer {
    struct list queue; /* segments with pending bytes */
    uint64_t queue_length;
    struct timer timer;
    struct list next_waiters;
    struct error trouble;

    /* The flush under way. */
    struct job job;
    GArray *writes; /* NULL between flushes */
    struct list waiters;
    uint64_t free_bytes;
    struct error result;
};

void segment_writer_init(struct segment_writer *writer);

/* Begins the regular flushes. */
void segment_writer_start(struct store *store);

void segment_writer_append(struct segment *segment, struct slice record);

/* Throws away a gone segment's pending bytes. */
void segment_writer_forget(struct segment *segment);

/* Resumes `waiter` once all that has been appended is in its file. */
void segment_writer_await(struct store *store, struct waiter *waiter);

/* For recovery. What cannot be written stays buffered. */
void segment_writer_flush_blocking(struct store *store);
