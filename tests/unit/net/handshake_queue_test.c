#include "net/handshake_queue.h"

#include "unit/test.h"

#include <glib.h>

struct slow_step {
    struct handshake_step step;
    size_t *runs; /* of all steps */
    size_t place; /* among those, from 1 */
};

static void outlast_slice(struct handshake_step *step)
{
    struct slow_step *slow = CONTAINER_OF(step, struct slow_step, step);
    slow->place = ++*slow->runs;
    g_usleep(HANDSHAKE_SLICE_US);
}

TEST(a_turn_runs_one_slice_of_steps_and_addresses_take_turns)
{
    uv_loop_t loop;
    struct handshake_queue queue;
    EXPECT_EQUAL(uv_loop_init(&loop), 0);
    handshake_queue_init(&queue, &loop);

    size_t runs = 0;
    struct slow_step steps[10];
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        steps[i] = (struct slow_step){.step.run = outlast_slice, .runs = &runs};
        handshake_queue_add(&queue, &steps[i].step, i < 9 ? "192.0.2.1" : "192.0.2.2");
    }
    link_remove(&steps[5].step.link);
    for (size_t turn = 1; turn <= 9; turn++) {
        uv_run(&loop, UV_RUN_NOWAIT);
        EXPECT_EQUAL(runs, turn);
    }
    EXPECT(steps[9].place <= 2);
    EXPECT_EQUAL(steps[5].place, 0);
    EXPECT_EQUAL(uv_run(&loop, UV_RUN_NOWAIT), 0);

    uv_close((uv_handle_t *)&queue.idler, NULL);
    uv_run(&loop, UV_RUN_DEFAULT);
    EXPECT_EQUAL(uv_loop_close(&loop), 0);
}
