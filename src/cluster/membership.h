/* membership.h: keeps this node's identity, its links and its record in the catalog in step. */
#pragma once

#include "cluster/state.h"

/* Reads the identity, or makes one. `*is_stored` says whether it has a file. */
bool membership_open(struct cluster *cluster, bool *is_stored, struct error *error);

/* These need the links. */
void membership_start(struct cluster *cluster);
void membership_note_disowned(struct cluster *cluster);
void membership_note_mistaken(struct cluster *cluster);

void membership_note_caught_up(struct cluster *cluster);

/* Passes over one that is older than what this node has seen, and all until it has a cluster. */
void membership_take_roster(struct cluster *cluster, struct slice encoded);

/* For a node that a cluster has just taken in. */
void membership_enter(struct cluster *cluster, uint64_t cluster_id, struct slice roster);

/* For one that finds that there are others, whatever its catalog says. */
void membership_note_company(struct cluster *cluster);

/* What this node says of itself. It borrows from the cluster. */
struct member_change membership_describe(const struct cluster *cluster);

/* Whether the catalog says the same. */
bool membership_is_announced(const struct cluster *cluster);

void membership_propose(struct cluster *cluster, enum catalog_action action,
                        struct member_change member, proposal_callback *done, void *context);

void membership_turn_away(struct cluster *cluster, const struct error *why);

void membership_close(struct cluster *cluster);
