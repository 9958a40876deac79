/* agreement.h: one log of catalog entries that nothing can harm, behind the worst that
 * broker/consensus.h allows. It grows only while a leader reaches a majority of the members, and
 * each host applies it late, and only while it reaches that leader. */
#pragma once

#include "sim/sim.h"

#include "broker/consensus.h"
#include "catalog/catalog.h"

struct fleet;
struct host;

struct follower {
    struct consensus consensus;
    struct consensus_listener listener;
    GQueue proposals; /* whose outcome the broker has yet to hear */
    guint applied;
    uint64_t leader;
    uint64_t heard_at_us;
    bool is_running;
    bool is_scheduled;
    bool has_caught_up;
    bool is_lagging; /* it hears the leader and can propose, and applies nothing */
    guint horizon;   /* unless this is 0, it applies so many entries and no more */
};

struct agreement {
    GPtrArray *entries;      /* of GBytes */
    struct catalog *catalog; /* with every entry applied */
    struct buffer snapshot;
    guint snapshot_entries;
    GQueue in_transit; /* proposals on their way into the log */

    struct host *leader; /* NULL for none */
    uint64_t elect_at_us;

    uint64_t max_delay_us;
    uint32_t trouble_percent; /* of proposals, which are refused, lost or very late */
    bool is_stalled;          /* nothing is committed */
};

void agreement_init(struct agreement *agreement, struct sim *sim);
void agreement_free(struct agreement *agreement);

/* Commits the entry that makes the host a member. */
void agreement_admit(struct host *host);

/* Holds elections, commits what has been held up, and looks after proposals' deadlines. */
void agreement_review(struct fleet *fleet);

/* Accepts there being none. */
void agreement_depose_leader(struct fleet *fleet);

void follower_init(struct follower *follower);

/* Its proposals that are on their way may commit all the same. */
void follower_stop(struct follower *follower);

/* Makes the broker give up. */
void follower_fail(struct follower *follower);
