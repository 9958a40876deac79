#include "auth/hash_queue.h"

#include <glib.h>

static void start(struct hash_queue *queue, struct hash_task *task)
{
    queue->running = task;
    task->begin(task);
    runtime_submit(queue->runtime, &queue->job, LANE_POOL);
}

static void work(struct job *job)
{
    struct hash_task *task = CONTAINER_OF(job, struct hash_queue, job)->running;
    task->work(task);
}

static void start_next(struct hash_queue *queue)
{
    struct hash_task *next = NULL;
    LIST_FOR_EACH_OF (struct hash_task, link, task, &queue->waiting) {
        if (next == NULL || task->round < next->round)
            next = task;
    }
    queue->running = NULL;
    if (next != NULL) {
        link_remove(&next->link);
        start(queue, next);
    }
}

static void finish(struct job *job)
{
    struct hash_queue *queue = CONTAINER_OF(job, struct hash_queue, job);
    struct hash_task *finished = queue->running;
    start_next(queue);
    finished->done(finished, true);
    for (struct link *link; (link = list_pop(&queue->displaced)) != NULL;) {
        struct hash_task *task = CONTAINER_OF(link, struct hash_task, link);
        task->done(task, false);
    }
}

void hash_queue_init(struct hash_queue *queue, struct runtime *runtime)
{
    *queue = (struct hash_queue){.runtime = runtime, .job = {.work = work, .done = finish}};
    list_init(&queue->waiting);
    list_init(&queue->displaced);
}

bool hash_queue_add(struct hash_queue *queue, struct hash_task *task)
{
    if (queue->running == NULL) {
        start(queue, task);
        return true;
    }

    size_t count = 0;
    struct hash_task *last = NULL; /* of those that wait, the one that would run last */
    task->round = queue->running->round + 1;
    LIST_FOR_EACH_OF (struct hash_task, link, other, &queue->waiting) {
        count++;
        if (other->source == task->source)
            task->round = MAX(task->round, other->round + 1);
        if (last == NULL || other->round >= last->round)
            last = other;
    }
    if (count == HASH_QUEUE_MAX_WAITING) {
        if (last->round <= task->round)
            return false;
        link_remove(&last->link);
        list_append(&queue->displaced, &last->link);
    }
    list_append(&queue->waiting, &task->link);
    return true;
}

bool hash_queue_withdraw(struct hash_task *task)
{
    bool is_waiting = link_is_listed(&task->link);
    link_remove(&task->link);
    return is_waiting;
}
