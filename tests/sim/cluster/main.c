/* dray_sim_cluster: the simulation of several brokers. */
#include "ordeal.h"
#include "story.h"

enum {
#ifdef __SANITIZE_ADDRESS__
    DEFAULT_SEEDS = 50,
    PRIORITY_SEEDS = 15,
    STORY_SEEDS = 1,
#else
    DEFAULT_SEEDS = 100,
    PRIORITY_SEEDS = 40,
    STORY_SEEDS = 3,
#endif
};

/* A story can count on these. The seed still draws the rest. */
static void fix_bounds(struct fleet *fleet)
{
    fleet->options.store.min_free_bytes = 0;
    fleet->options.move_bytes_per_second = 0;
    fleet->max_job_delay_us = MIN(fleet->max_job_delay_us, 2000U);
    fleet->network.max_delay_us = MIN(fleet->network.max_delay_us, 2000U);
    fleet->agreement.max_delay_us = MIN(fleet->agreement.max_delay_us, 5000U);
}

static void play(struct run run, struct tally *tally, bool verbose)
{
    g_autofree struct fleet *fleet = g_new(struct fleet, 1);
    fleet_init(fleet, run.seed, tally, verbose);
    if (run.sabotage != NULL) {
        fleet->ignored_syncs = run.sabotage->ignored;
        fleet->may_refuse_to_open = run.sabotage->can_go_unnoticed;
    }
    if (run.scenario != NULL) {
        fix_bounds(fleet);
        run.scenario->play(fleet);
        ending_run(fleet);
    } else {
        ordeal_run(fleet, run.has_priority);
    }
    fleet_free(fleet);
}

int main(int count, char **arguments)
{
    static const struct simulation simulation = {
        .summary = "- simulate a cluster from a seed",
        .default_seeds = DEFAULT_SEEDS,
        .scenario_seeds = STORY_SEEDS,
        .sabotage_count = 1,
        .events = {TALLY_FIRST_OF_CLUSTER, TALLY_FIRST_OF_PRIORITY},
        .priority_seeds = PRIORITY_SEEDS,
        .priority_events = {TALLY_FIRST_OF_SHARED_PRIORITY, TALLY_EVENT_COUNT},
        .play = play,
    };
    return runner_main(&simulation, count, arguments);
}
