/* inside.h: the few looks into a broker that no client could take. They aim faults at a move's
 * phases, and check what leaves no trace in answers. */
#pragma once

#include "fleet.h"

/* Each follows the one before. */
enum move_stage {
    STAGE_AT_REST,
    STAGE_COPYING,
    STAGE_SEALED,   /* at the source */
    STAGE_ARRIVED,  /* the target has all of the sealed copy */
    STAGE_SWITCHED, /* in the log */
};

enum move_stage inside_move_stage(struct fleet *fleet, struct partition_id partition);

/* Both are false for a host that is down. */
bool inside_serves(const struct host *host, struct partition_id partition);
bool inside_holds(const struct host *host, struct partition_id partition);

bool inside_has_files(const struct host *host, struct partition_id partition);

/* Makes a partition of priority queues seem to be in the last slice of its load, until released. */
void inside_hold_load(const struct host *host, struct partition_id partition);
void inside_release_load(const struct host *host, struct partition_id partition);

uint64_t inside_outbox_messages(const struct host *host);

/* No other host may serve a partition that this one does, not even one that is hung. */
void inside_check_sole_server(const struct host *host);

/* What the host has that a quiet node would not, or NULL. */
const char *inside_find_leftover(const struct host *host);
