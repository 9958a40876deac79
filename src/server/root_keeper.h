/* root_keeper.h: creates root on a secured node that has none, and applies resets of its password.
 * Calls and callbacks run on the loop thread. */
#pragma once

#include "broker/broker.h"

struct root_keeper;

/* All that this points to must outlive the keeper. */
struct root_keeper_options {
    struct runtime *runtime;
    struct broker *broker; /* must be ready */
    const char *data_dir;
    bool is_secured;
    bool is_founder;            /* any other waits for root to come with the catalog */
    const char *first_password; /* NULL to generate one */

    /* After each check. `failure` is set only if a secured node is left without root. */
    void (*checked)(void *context, const struct error *failure);
    void *context;
};

struct root_keeper *root_keeper_create(const struct root_keeper_options *options);

/* If a check is under way, another follows it. */
void root_keeper_check(struct root_keeper *keeper);

/* Accepts NULL. From now on it submits no command, and `checked` does not run. */
void root_keeper_stop(struct root_keeper *keeper);

/* Accepts NULL. Call it once the broker has stopped and no job is left. */
void root_keeper_destroy(struct root_keeper *keeper);
