#include "net/handshake_queue.h"

#include <glib.h>

/* NULL if none waits. */
static struct handshake_step *take_next(struct handshake_queue *queue)
{
    for (size_t i = 0; i < HANDSHAKE_LANES; i++) {
        struct link *link = list_pop(&queue->lanes[queue->next_lane]);
        queue->next_lane = (queue->next_lane + 1) % HANDSHAKE_LANES;
        if (link != NULL)
            return CONTAINER_OF(link, struct handshake_step, link);
    }
    return NULL;
}

/* The idler stops only in a turn that ran nothing, so the loop never sleeps on what a step began.
 */
static void run_slice(uv_idle_t *idler)
{
    struct handshake_queue *queue = CONTAINER_OF(idler, struct handshake_queue, idler);
    int64_t end_us = g_get_monotonic_time() + HANDSHAKE_SLICE_US;
    struct handshake_step *step = take_next(queue);
    if (step == NULL)
        uv_idle_stop(idler);
    while (step != NULL) {
        step->run(step);
        step = g_get_monotonic_time() < end_us ? take_next(queue) : NULL;
    }
}

void handshake_queue_init(struct handshake_queue *queue, uv_loop_t *loop)
{
    uv_idle_init(loop, &queue->idler);
    for (size_t i = 0; i < HANDSHAKE_LANES; i++)
        list_init(&queue->lanes[i]);
    queue->next_lane = 0;
}

void handshake_queue_add(struct handshake_queue *queue, struct handshake_step *step,
                         const char *address)
{
    list_append(&queue->lanes[g_str_hash(address) % HANDSHAKE_LANES], &step->link);
    uv_idle_start(&queue->idler, run_slice);
}
