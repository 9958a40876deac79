/* dray_sim: the simulation of one broker. */
#include "ordeal.h"
#include "scenario.h"

enum {
#ifdef __SANITIZE_ADDRESS__
    DEFAULT_SEEDS = 100,
    PRIORITY_SEEDS = 25,
    SCENARIO_SEEDS = 2,
#else
    DEFAULT_SEEDS = 250,
    PRIORITY_SEEDS = 60,
    SCENARIO_SEEDS = 5,
#endif
};

static void play(struct run run, struct tally *tally, bool verbose)
{
    struct world world;
    world_init(&world, run.seed, tally, verbose);
    if (run.sabotage != NULL) {
        world.disk.ignored = run.sabotage->ignored;
        world.may_refuse_to_open = run.sabotage->can_go_unnoticed;
    }
    if (run.scenario != NULL)
        scenario_play(run.scenario, &world);
    else if (run.has_priority)
        ordeal_run(&world, ORDEAL_PRIORITY);
    else
        ordeal_run(&world,
                   run.sabotage == NULL && run.seed % 2 == 0 ? ORDEAL_LEDGER : ORDEAL_MODEL);
    world_free(&world);
}

int main(int count, char **arguments)
{
    static const struct simulation simulation = {
        .summary = "- simulate a broker from a seed",
        .default_seeds = DEFAULT_SEEDS,
        .scenario_seeds = SCENARIO_SEEDS,
        .sabotage_count = RUNNER_SABOTAGES,
        .events = {0, TALLY_FIRST_OF_CLUSTER},
        .priority_seeds = PRIORITY_SEEDS,
        .priority_events = {TALLY_FIRST_OF_PRIORITY, TALLY_FIRST_OF_CLUSTER_PRIORITY},
        .play = play,
    };
    return runner_main(&simulation, count, arguments);
}
