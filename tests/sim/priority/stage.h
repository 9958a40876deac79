/* stage.h: what priority clients need of a simulation, of one node or of several. */
#pragma once

#include "sim/sim_disk.h"

#include "broker/broker.h"

/* The command is lent for the call, in which nothing may be sent. */
struct reply {
    void (*take)(struct reply *reply, const struct command *command);
};

struct owner {
    const struct broker *broker; /* NULL while it is down, or if there is none yet */
    const struct sim_disk *disk;
};

struct weather {
    bool is_calm;     /* no command may fail */
    bool has_trouble; /* a disk or a node may hold up a pull for any time */
    bool has_hung_node;
    bool may_have_strays; /* a file that could not be removed stays until the next start */
};

/* A door is a node that is running, and a handle is a command that has yet to be answered. */
struct stage {
    struct sim *sim;
    struct sim_runtime *clock;
    uint64_t skew_ms;
    uint64_t segment_bytes;
    uint64_t linger_ms; /* for how long after it has failed a command may still arrive */
    uint64_t wake_ms;   /* in which a waiting pull must have its message */

    void *(*draw_door)(struct stage *stage); /* NULL for none */
    void *(*send)(void *door, struct command command, struct reply *reply);
    void (*cancel)(void *handle);

    /* Runs one turn, or sleeps until `limit_us`. */
    void (*turn)(struct stage *stage, uint64_t limit_us);
    struct owner (*owner)(struct stage *stage, uint32_t partition);
    struct weather (*weather)(struct stage *stage);
};

static inline void stage_run_ms(struct stage *stage, uint64_t duration_ms)
{
    for (uint64_t end_us = stage->sim->now_us + duration_ms * 1000; stage->sim->now_us < end_us;)
        stage->turn(stage, end_us);
}
