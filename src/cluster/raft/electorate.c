#include "cluster/raft/electorate.h"

#include "catalog/member.h"

struct census {
    unsigned voters;
    unsigned live_voters;
    bool leader_must_go;
    const struct seat *heir;      /* could lead at once */
    const struct seat *candidate; /* could vote at once */
};

static bool is_staying(const struct seat *seat)
{
    return seat->is_member && !seat->is_draining;
}

static struct census take_census(const struct seat *seats, size_t count)
{
    struct census census = {0};
    for (const struct seat *seat = seats; seat < seats + count; seat++) {
        census.voters += seat->role == SEAT_VOTER;
        census.live_voters += seat->role == SEAT_VOTER && seat->is_live;
        if (seat->is_leader) {
            census.leader_must_go = !is_staying(seat);
        } else if (is_staying(seat) && seat->is_live && seat->has_whole_log) {
            if (seat->role == SEAT_VOTER)
                census.heir = seat;
            else if (seat->role == SEAT_STANDBY)
                census.candidate = seat;
        }
    }
    return census;
}

static enum seat_action plan_for_voter(const struct seat *seat, const struct census *census)
{
    bool keeps_quorum = census->live_voters - seat->is_live > (census->voters - 1) / 2;
    if (seat->is_leader || !keeps_quorum)
        return SEAT_KEEP;
    if (!seat->is_member)
        return SEAT_REMOVE;
    bool has_drained = seat->is_draining && !seat->holds_partitions;
    bool has_successor = seat->is_dead && census->candidate != NULL;
    return has_drained || has_successor ? SEAT_MAKE_STANDBY : SEAT_KEEP;
}

static enum seat_action plan_for(const struct seat *seat, const struct census *census)
{
    if (seat->role == SEAT_VOTER)
        return plan_for_voter(seat, census);
    if (!seat->is_member)
        return SEAT_REMOVE;
    if (seat->role == SEAT_NONE)
        return SEAT_ADD;
    return seat->role == SEAT_SPARE ? SEAT_MAKE_STANDBY : SEAT_KEEP;
}

struct seat_change electorate_plan(const struct seat *seats, size_t count, bool is_retiring)
{
    struct census census = take_census(seats, count);
    if ((is_retiring || census.leader_must_go) && census.heir != NULL)
        return (struct seat_change){SEAT_MAKE_LEADER, census.heir->id};
    if (is_retiring || census.live_voters <= census.voters / 2)
        return (struct seat_change){SEAT_KEEP, 0};
    if (census.candidate != NULL && census.voters < CATALOG_MAX_VOTERS)
        return (struct seat_change){SEAT_MAKE_VOTER, census.candidate->id};

    for (const struct seat *seat = seats; seat < seats + count; seat++) {
        enum seat_action action = plan_for(seat, &census);
        if (action != SEAT_KEEP)
            return (struct seat_change){action, seat->id};
    }
    return (struct seat_change){SEAT_KEEP, 0};
}
