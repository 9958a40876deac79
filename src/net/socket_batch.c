#include "net/socket_batch.h"

#include <glib.h>

enum {
    /* Without this, the starts of all rooms would compete for the same few lines of the cache. */
    ROOM_STAGGER_BYTES = 9 * 64,
};

struct task_line {
    struct socket_batch *batch;
    enum transfer_direction direction;
    struct list tasks;
    struct timer timer;
};

struct socket_batch {
    struct runtime *runtime;
    struct socket_ring *ring;
    struct task_line lines[2]; /* by direction */
    char rooms[SOCKET_RING_TRANSFERS][SOCKET_BATCH_READ_BYTES + ROOM_STAGGER_BYTES];
};

static struct socket_task *pop_task(struct list *tasks)
{
    struct link *link = list_pop(tasks);
    return link != NULL ? CONTAINER_OF(link, struct socket_task, link) : NULL;
}

/* A task stays in a list until its end, so the end of one may cancel another. */
static void run_first_tasks(struct task_line *line)
{
    struct transfer transfers[SOCKET_RING_TRANSFERS];
    unsigned count = 0;
    struct list begun;
    list_init(&begun);
    struct socket_task *task;
    while (count < SOCKET_RING_TRANSFERS && (task = pop_task(&line->tasks)) != NULL) {
        struct transfer *transfer = &transfers[count];
        *transfer =
            (struct transfer){.data = line->batch->rooms[count++], .size = SOCKET_BATCH_READ_BYTES};
        task->begin(task, transfer);
        task->transfer = transfer;
        list_append(&begun, &task->link);
    }

    socket_ring_run(line->batch->ring, line->direction, transfers, count);
    while ((task = pop_task(&begun)) != NULL)
        task->end(task, g_steal_pointer(&task->transfer));
}

static void run_line(struct timer *timer)
{
    struct task_line *line = CONTAINER_OF(timer, struct task_line, timer);
    while (!list_is_empty(&line->tasks))
        run_first_tasks(line);
}

struct socket_batch *socket_batch_create(struct runtime *runtime)
{
    /* Not zeroed, so that the rooms take memory only as far as they are used. */
    struct socket_batch *batch = g_new(struct socket_batch, 1);
    batch->runtime = runtime;
    batch->ring = socket_ring_create(runtime->logger);
    for (enum transfer_direction direction = 0; direction <= TRANSFER_OUT; direction++) {
        struct task_line *line = &batch->lines[direction];
        *line = (struct task_line){.batch = batch, .direction = direction, .timer.fire = run_line};
        list_init(&line->tasks);
    }
    return batch;
}

void socket_batch_destroy(struct socket_batch *batch)
{
    if (batch == NULL)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(batch->lines); i++) {
        ASSERT(list_is_empty(&batch->lines[i].tasks));
        timer_stop(batch->runtime, &batch->lines[i].timer);
    }
    socket_ring_destroy(batch->ring);
    g_free(batch);
}

void socket_batch_add(struct socket_batch *batch, enum transfer_direction direction,
                      struct socket_task *task)
{
    if (link_is_listed(&task->link))
        return;
    struct task_line *line = &batch->lines[direction];
    list_append(&line->tasks, &task->link);
    timer_start_this_turn(batch->runtime, &line->timer,
                          direction == TRANSFER_IN ? TURN_RECEIVE : TURN_SEND);
}
