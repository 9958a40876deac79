/* resealer.h: keeps the catalog's access keys sealed with this node's secret, when that is new.
 * Calls and callbacks run on the loop thread. */
#pragma once

#include "auth/key_vault.h"
#include "broker/broker.h"

struct resealer;

/* All that this points to must outlive the resealer. */
struct resealer_options {
    struct runtime *runtime;
    struct broker *broker; /* must be ready */
    struct key_vault *vault;
    bool is_rotating; /* so other nodes may go on making keys under the previous secret */

    /* Once, on a later turn, when every key is resealed or the first try has failed. */
    void (*tried)(void *context);
    void *context;
};

struct resealer *resealer_start(const struct resealer_options *options);

/* Accepts NULL. From now on it submits no command, and `tried` does not run. */
void resealer_stop(struct resealer *resealer);

/* Accepts NULL. Call it once the broker has stopped and no job is left. */
void resealer_destroy(struct resealer *resealer);
