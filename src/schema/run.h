/* run.h: one pass of rules over a payload, and what checks may ask of it. */
#pragma once

#include "schema/report.h"
#include "schema/rule.h"

struct pattern;

struct schema_workspace {
    struct tree tree;
    struct buffer marks; /* a stack of bit sets, each with a bit for every child of a value */
    struct buffer table; /* for a check that applies no rule while it needs this */
    struct pattern_scratch *pattern_scratch;
    struct report report;
};

/* In place of the offset of a set of marks, when no `unevaluated` keyword is waiting for them. */
#define NO_MARKS SIZE_MAX

enum run_halt {
    RUN_GOING,
    RUN_OUT_OF_STEPS,
    RUN_TOO_DEEP,
    RUN_PATTERN_TOO_COSTLY,
    RUN_REPORT_FULL,
};

/* The resources that evaluation has entered, innermost first. */
struct scope {
    const struct resource *resource;
    const struct scope *outer;
};

struct run {
    struct schema_workspace *workspace;
    uint64_t steps_left;
    size_t depth;
    const struct scope *scope;
    bool is_reporting;

    /* The number that was read last, since a type and its bounds all ask for the same. */
    const struct tree_node *number_node;
    struct number number;

    /* After a halt, the results of checks mean nothing. */
    enum run_halt halt;
    const struct tree_node *halted_at; /* in the schema */
};

/* Returns false. The first reason stands. */
bool run_halt(struct run *run, enum run_halt reason) __attribute__((cold));

static inline bool run_spend(struct run *run, uint64_t steps)
{
    if (steps > run->steps_left)
        return run_halt(run, RUN_OUT_OF_STEPS);
    run->steps_left -= steps;
    return true;
}

/* `value` must be a number. The result lasts until the next call. */
static inline const struct number *run_number(struct run *run, const struct tree_node *value)
{
    if (run->number_node != value)
        number_parse(value->text, &run->number);
    run->number_node = value;
    return &run->number;
}

/* Folds one result into `*is_valid`, and says whether there is a reason to look further. */
static inline bool run_goes_on(const struct run *run, bool passed, bool *is_valid)
{
    *is_valid &= passed;
    return (passed || run->is_reporting) && run->halt == RUN_GOING;
}

bool run_apply(struct run *run, const struct rule *rule, const struct tree_node *value,
               size_t marks);

/* For a rule whose failure is no violation in itself: it reports nothing, and marks only if it
 * passes. */
bool run_try(struct run *run, const struct rule *rule, const struct tree_node *value, size_t marks);

/* Reports a violation, if this run reports. Returns false. */
bool run_fail(struct run *run, const struct tree_node *value, const char *format, ...)
    __attribute__((cold, format(printf, 3, 4)));

/* The same, for a `count` on the wrong side of the one in `check`. */
bool run_fail_count(struct run *run, const struct check *check, const struct tree_node *value,
                    uint64_t count);

bool run_matches(struct run *run, const struct pattern *pattern, struct slice text);

static inline void run_mark(struct run *run, size_t marks, size_t position)
{
    if (marks != NO_MARKS)
        ((uint8_t *)run->workspace->marks.data)[marks + position / 8] |=
            (uint8_t)(1U << position % 8);
}

static inline bool run_is_marked(const struct run *run, size_t marks, size_t position)
{
    return ((uint8_t)run->workspace->marks.data[marks + position / 8] >> position % 8 & 1) != 0;
}

/* Checks that several keywords share. The first applies its `rule` to the value itself; the others
 * hold the number of children to its `count`. */
check_function check_in_place;
check_function check_min_children;
check_function check_max_children;
