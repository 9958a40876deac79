#include "runner.h"

#include "base/assert.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PROOF_SEEDS = 1000,
    MAX_FAILURES = 10,
    RUN_LIMIT_SECONDS = 60, /* stops a loop that never lets virtual time pass */
    EXIT_USAGE = 2,
};

static const struct sabotage sabotages[RUNNER_SABOTAGES] = {
    {"journal", {CALL_SYNC, JOURNAL_FILES}, true},
    {"segment", {CALL_SYNC, SEGMENT_FILES}, true},
    {"state", {CALL_SYNC, STATE_FILES}, false},
    {"directory", {CALL_SYNC_DIRECTORY, NULL}, false},
};

/* NOLINTBEGIN(readability-identifier-naming): the linker chooses these names. */
extern const struct scenario *const __start_scenarios[];
extern const struct scenario *const __stop_scenarios[];
/* NOLINTEND(readability-identifier-naming) */

/* NULL past the last. */
static const struct scenario *scenario_at(size_t index)
{
    return &__start_scenarios[index] < __stop_scenarios ? __start_scenarios[index] : NULL;
}

struct runner {
    const struct simulation *simulation;
    const char *program;
    struct tally *tally; /* shared with the children */
    gboolean verbose;
    unsigned failures;
};

/* The child's exit code, or 128 plus the signal that ended it. */
static int play_in_child(const struct runner *runner, struct run run)
{
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        alarm(RUN_LIMIT_SECONDS);
        runner->simulation->play(run, runner->tally, runner->verbose);
        exit(EXIT_SUCCESS);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child) {
        perror("starting a run");
        exit(EXIT_FAILURE);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void report_failure(struct runner *runner, struct run run, int status)
{
    runner->failures++;
    fprintf(stderr, "FAILED: seed %u, with status %d. To see it again: %s --seed %u --verbose",
            run.seed, status, runner->program, run.seed);
    if (run.scenario != NULL)
        fprintf(stderr, " --scenario %s", run.scenario->name);
    if (run.has_priority)
        fputs(" --priority", stderr);
    if (run.sabotage != NULL)
        fprintf(stderr, " --ignore-sync %s", run.sabotage->name);
    fputc('\n', stderr);
}

/* A scenario that fails once will mostly fail alike under the next seed, so it stops at once. */
static bool run_seeds(struct runner *runner, struct run run, uint32_t count)
{
    unsigned before = runner->failures;
    unsigned limit = before + (run.scenario != NULL ? 1 : MAX_FAILURES);
    for (; count > 0 && runner->failures < limit; count--, run.seed++) {
        int status = play_in_child(runner, run);
        if (status != EXIT_SUCCESS)
            report_failure(runner, run, status);
    }
    return runner->failures == before;
}

/* Returns how many scenarios match. */
static unsigned run_scenarios(struct runner *runner, const char *pattern, struct run run,
                              uint32_t count)
{
    unsigned matches = 0;
    for (size_t i = 0; (run.scenario = scenario_at(i)) != NULL; i++) {
        if (!g_pattern_match_simple(pattern, run.scenario->name))
            continue;
        matches++;
        if (run_seeds(runner, run, count))
            printf("ok  %s\n", run.scenario->name);
    }
    return matches;
}

static void prove_sabotage_is_caught(struct runner *runner, const struct sabotage *sabotage)
{
    printf("With %s syncs ignored, a check must fail:\n", sabotage->name);
    for (struct run run = {.seed = 1, .sabotage = sabotage}; run.seed <= PROOF_SEEDS; run.seed++) {
        int status = play_in_child(runner, run);
        if (status == SIM_EXIT_BROKEN_PROMISE)
            printf("ok  caught by seed %u\n", run.seed);
        else if (status != EXIT_SUCCESS)
            report_failure(runner, run, status);
        if (status != EXIT_SUCCESS)
            return;
    }
    fprintf(stderr, "FAILED: %d seeds did not notice\n", PROOF_SEEDS);
    runner->failures++;
}

static void run_ordeals(struct runner *runner, struct run run, uint32_t count)
{
    *runner->tally = (struct tally){0};
    if (run_seeds(runner, run, count))
        printf("ok  seeds %u to %u%s\n", run.seed, run.seed + count - 1,
               run.has_priority ? " of priority queues" : "");
    tally_print(runner->tally, run.has_priority ? runner->simulation->priority_events
                                                : runner->simulation->events);
}

static void run_everything(struct runner *runner)
{
    run_scenarios(runner, "*", (struct run){.seed = 1}, runner->simulation->scenario_seeds);
    for (size_t i = 0; i < runner->simulation->sabotage_count; i++)
        prove_sabotage_is_caught(runner, &sabotages[i]);
    run_ordeals(runner, (struct run){.seed = 1}, runner->simulation->default_seeds);
    runner->failures += !tally_is_complete(runner->tally, runner->simulation->events);
    run_ordeals(runner, (struct run){.seed = 1, .has_priority = true},
                runner->simulation->priority_seeds);
    runner->failures += !tally_is_complete(runner->tally, runner->simulation->priority_events);
}

struct selection {
    int seed; /* these three are 0 if not given */
    int first;
    int seeds;
    char *scenario;
    char *ignored_sync;
    gboolean has_priority;
};

static const struct sabotage *find_sabotage(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(sabotages); i++) {
        if (g_strcmp0(name, sabotages[i].name) == 0)
            return &sabotages[i];
    }
    return NULL;
}

/* Returns what is wrong with the selection, or NULL once it has run. */
static const char *run_selection(struct runner *runner, const struct selection *chosen)
{
    struct run run = {.seed = (uint32_t)MAX(1, MAX(chosen->seed, chosen->first)),
                      .sabotage = find_sabotage(chosen->ignored_sync),
                      .has_priority = chosen->has_priority};
    if (chosen->seed < 0 || chosen->first < 0 || chosen->seeds < 0)
        return "seeds count from 1";
    if (chosen->seed > 0 && (chosen->first > 0 || chosen->seeds > 0))
        return "give --seed alone, or --first and --seeds";
    if (chosen->ignored_sync != NULL && run.sabotage == NULL)
        return "--ignore-sync takes journal, segment, state or directory";

    uint32_t count = chosen->seed > 0 ? 1 : (uint32_t)chosen->seeds;
    if (chosen->scenario != NULL) {
        if (run_scenarios(runner, chosen->scenario, run,
                          count > 0 ? count : runner->simulation->scenario_seeds) == 0)
            return "no scenario has such a name";
    } else if (count > 0 || chosen->first > 0 || run.sabotage != NULL || run.has_priority) {
        uint32_t usual = run.has_priority ? runner->simulation->priority_seeds
                                          : runner->simulation->default_seeds;
        run_ordeals(runner, run, count > 0 ? count : usual);
    } else {
        run_everything(runner);
    }
    return NULL;
}

int runner_main(const struct simulation *simulation, int count, char **arguments)
{
    struct runner runner = {.simulation = simulation, .program = arguments[0]};
    struct selection chosen = {0};
    const GOptionEntry entries[] = {
        {"seed", 0, 0, G_OPTION_ARG_INT, &chosen.seed, "Run this one seed", "N"},
        {"first", 0, 0, G_OPTION_ARG_INT, &chosen.first, "Start a range at this seed", "N"},
        {"seeds", 0, 0, G_OPTION_ARG_INT, &chosen.seeds, "Run this many seeds", "N"},
        {"scenario", 0, 0, G_OPTION_ARG_STRING, &chosen.scenario,
         "Run the scenarios that match; * is a wildcard", "NAME"},
        {"ignore-sync", 0, 0, G_OPTION_ARG_STRING, &chosen.ignored_sync,
         "Make the disk ignore journal, segment, state or directory syncs", "KIND"},
        {"priority", 0, 0, G_OPTION_ARG_NONE, &chosen.has_priority,
         "Make the random runs those of priority queues", NULL},
        {"verbose", 0, 0, G_OPTION_ARG_NONE, &runner.verbose, "Trace commands and faults", NULL},
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(GOptionContext) options = g_option_context_new(simulation->summary);
    g_option_context_add_main_entries(options, entries, NULL);
    runner.tally =
        mmap(NULL, sizeof *runner.tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ASSERT(runner.tally != MAP_FAILED);

    g_autoptr(GError) error = NULL;
    const char *problem = NULL;
    if (!g_option_context_parse(options, &count, &arguments, &error))
        problem = error->message;
    else
        problem = count > 1 ? "every argument needs a flag" : run_selection(&runner, &chosen);
    g_free(chosen.scenario);
    g_free(chosen.ignored_sync);
    if (problem != NULL) {
        fprintf(stderr, "%s: %s; see --help\n", runner.program, problem);
        return EXIT_USAGE;
    }
    return runner.failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
