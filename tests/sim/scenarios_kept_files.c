/* The segment files that stay open for point reads. */
#include "scenario.h"
#include "sim_priority.h"

#define QUEUE "pages"

enum {
    MESSAGES = 2000,
    BATCH = 20,
    MOST_KEPT = 64,
};

static const struct priority_request *ask(struct world *world, struct command command)
{
    return &request_expect(request_submit(world, "", command))->command.priority;
}

static guint open_files_at_rest(struct world *world)
{
    world_run_ms(world, 30 * SECOND_MS);
    return world->disk.handles->len;
}

SCENARIO(priority_pulls_keep_only_so_many_files_open_and_none_that_is_deleted)
{
    world->options.store.segment_bytes = world->options.store.block_bytes = 2 * KIB;
    world_start(world);
    for (uint32_t first = 0; first < MESSAGES; first += BATCH)
        ask(world, ranked_add(QUEUE, first, BATCH, 0));
    guint usual_count = open_files_at_rest(world);

    /* The first has more files than can be kept. Each of the others pushes some out. */
    ranked_expect(ask(world, ranked_pull(QUEUE, MESSAGES / 2, 0)), 0, MESSAGES / 2, 0);
    for (uint32_t first = MESSAGES / 2; first < MESSAGES; first += BATCH)
        ranked_expect(ask(world, ranked_pull(QUEUE, BATCH, 0)), first, BATCH, 0);
    EXPECT_EQUAL(open_files_at_rest(world), usual_count + MOST_KEPT);

    ask(world, ranked_command(PRIORITY_DELETE, QUEUE));
    EXPECT_EQUAL(open_files_at_rest(world), usual_count);
    world_stop(world);
}
