/* referee.h: the judge of one priority queue. It fails the run unless the calls can be put in an
 * order that agrees with when each was sent and answered, and in which the rules explain every
 * answer. A call that failed may be left out, or have had all of its effect.
 *
 * It judges whenever no call is waiting for its answer, and tries every order. So clients keep to a
 * few calls at a time, and let those pauses come. */
#pragma once

#include "picture.h"

#include "sim/sim_runtime.h"

enum {
    REFEREE_MAX_OPEN = 4,
};

/* A reading of a clock that may step. */
struct clock_reading {
    uint64_t wall_ms;
    guint steps;
};

/* A call is open from when it is sent until it can have no more effect. */
struct docket {
    struct ranked_call call;
    uint32_t bit; /* in a picture's `taken` */
    uint64_t opened_tick;
    uint64_t closed_tick; /* NEVER while it is open */
    struct clock_reading opened;
    struct interval now_ms; /* all that any node's clock has shown while it was open */
    double peak_ms; /* the most that any had shown when it closed, since the last judgement */
};

struct referee {
    struct sim_runtime *clock;
    uint64_t skew_ms; /* by which a node's clock may be ahead of that */
    GPtrArray *pictures;
    GPtrArray *dockets; /* that have yet to be judged */
    struct clock_reading judged;
    uint64_t tick;
    uint32_t open_count;
    uint32_t unanswered_count;
};

void referee_init(struct referee *referee, struct sim_runtime *clock, uint64_t skew_ms);
void referee_free(struct referee *referee);

/* The referee owns the result, and frees it some time after it is closed. */
struct docket *referee_open(struct referee *referee, const struct ranked_call *call);

/* For a docket whose call has taken its answer. Closes it and returns true, unless it `lingers` and
 * may yet take effect. */
bool referee_answer(struct referee *referee, struct docket *docket, bool lingers);

/* For one that has lingered. */
void referee_close(struct referee *referee, struct docket *docket);

/* The queue has been deleted while no call was open. */
void referee_forget(struct referee *referee);
