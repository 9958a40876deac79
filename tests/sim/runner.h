/* runner.h: a simulation's command line. It runs the scenarios, the proof that the checks can fail,
 * and a range of seeds. Each run gets a child process, so its seed is reported however it ends. */
#pragma once

#include "sim_disk.h"

struct scenario {
    const char *name;
    void (*play)(void *stage);
};

/* Begins a function that gets a `type *parameter`. The linker gathers the section into an array. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot have them. */
#define RUNNER_SCENARIO(name, type, parameter)                                                     \
    static void name(type *parameter);                                                             \
    static void play_##name(void *stage)                                                           \
    {                                                                                              \
        name(stage);                                                                               \
    }                                                                                              \
    static const struct scenario scenario_##name = {#name, play_##name};                           \
    static const struct scenario *const listed_##name                                              \
        __attribute__((used, section("scenarios"))) = &scenario_##name;                            \
    static void name(type *parameter)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The broker notices most such losses itself, and will not open. Where one can also go unnoticed,
 * only a verdict on what clients saw counts. */
struct sabotage {
    const char *name;
    struct call_filter ignored;
    bool can_go_unnoticed;
};

struct run {
    uint32_t seed;
    const struct scenario *scenario; /* NULL for a random run */
    const struct sabotage *sabotage; /* NULL for an honest disk */
    bool has_priority;               /* a random run whose clients use priority queues */
};

struct simulation {
    const char *summary; /* for --help */
    uint32_t default_seeds;
    uint32_t scenario_seeds;
    size_t sabotage_count; /* it must catch the first so many kinds, of which the journal's leads */
    struct tally_range events; /* that the default seeds must all reach */
    uint32_t priority_seeds;
    struct tally_range priority_events;
    void (*play)(struct run run, struct tally *tally, bool verbose);
};

enum {
    RUNNER_SABOTAGES = 4,
};

/* Returns the exit status. */
int runner_main(const struct simulation *simulation, int count, char **arguments);
