/* hash_queue.h: runs slow hashes off the loop, one at a time. Those who ask take turns, so one that
 * asks for many delays only itself. Calls and `done` run on the loop thread. */
#pragma once

#include "base/list.h"
#include "base/runtime.h"

enum {
    HASH_QUEUE_MAX_WAITING = 128,
};

/* Set the first four, and zero the rest. */
struct hash_task {
    uint64_t source;                       /* stands for whoever asks */
    void (*begin)(struct hash_task *task); /* its turn has come, and it cannot be withdrawn */
    void (*work)(struct hash_task *task);  /* on another thread */

    /* On a later turn. `has_run` is false if it lost its place to a source that had fewer. */
    void (*done)(struct hash_task *task, bool has_run);

    struct link link;
    uint64_t round; /* a source has at most one task in each */
};

struct hash_queue {
    struct runtime *runtime;
    struct job job;
    struct hash_task *running;
    struct list waiting;   /* in the order of arrival */
    struct list displaced; /* told once the running task ends */
};

/* The queue must not move afterwards. */
void hash_queue_init(struct hash_queue *queue, struct runtime *runtime);

/* False if the queue is full, and then `done` never runs. */
bool hash_queue_add(struct hash_queue *queue, struct hash_task *task);

/* True if the task had yet to start, and then `done` never runs. */
bool hash_queue_withdraw(struct hash_task *task);
