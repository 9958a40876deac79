/* task.h: a redrive that goes on by itself, as the catalog knows it. SQS calls it a move task. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct catalog;

enum {
    TASK_LEVEL = 3,                 /* of all entries about them */
    TASK_MAX_KEPT = 10,             /* for one source; past this, the earliest are forgotten */
    CATALOG_MAX_ACTIVE_TASKS = 100, /* each proposes an entry a second */
    TASK_MAX_FAILURE_BYTES = 256,
};

enum task_status {
    TASK_RUNNING,
    TASK_CANCELLING, /* its driver has yet to stop */
    TASK_COMPLETED,
    TASK_CANCELLED,
    TASK_FAILED,
    TASK_STATUS_COUNT,
};

/* In a change it borrows all that it points to, and a cancel gives only the id. */
struct redrive_task {
    uint64_t id; /* random */

    /* A start gives these. */
    char *to;       /* NULL: each letter goes to the topic that it came from */
    uint64_t rate;  /* letters a second; 0 for no limit */
    uint64_t *ends; /* for each partition, the first offset that is left alone; none once it ends */
    uint32_t end_count;
    uint64_t to_move;

    /* A report gives these. It is refused unless `driver` is right, and makes its proposer the
     * driver. */
    uint64_t driver;
    enum task_status status;
    uint64_t moved;
    char *failure; /* NULL unless it has failed */

    uint64_t to_id;
    uint64_t starter_id; /* the user whose rights it has; 0 while security is off */
    uint64_t started_at_ms;
};

static inline bool task_is_active(const struct redrive_task *task)
{
    return task->status <= TASK_CANCELLING;
}

/* These return NULL for none, and lend as catalog_find does. The first counts from the newest,
 * which alone can be active. */
const struct redrive_task *catalog_task(const struct catalog *catalog, uint64_t topic_id,
                                        uint32_t index);
const struct redrive_task *catalog_find_active_task(const struct catalog *catalog,
                                                    uint64_t topic_id, uint64_t id);

/* The lowest id above `topic_id` of a topic with an active task, or 0. */
uint64_t catalog_next_task_source(const struct catalog *catalog, uint64_t topic_id);

/* Fills `error` in words meant for the client, and returns false. */
bool task_not_found(struct error *error);
