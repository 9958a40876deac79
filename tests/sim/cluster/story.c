#include "story.h"

#include "broker/routing/calls.h"

struct cast cast_assemble(struct fleet *fleet, struct topic_plan plan)
{
    form_cluster(fleet, 3);
    struct cast cast = {fleet, .topic = create_topic(fleet, "orders", plan)};
    cast.first = (struct partition_id){cast.topic->id, 0};
    cast.owner = owner_of(fleet, cast.topic, 0);
    cast.other = &fleet->hosts[(cast.owner->index + 1) % 3];
    cast.third = &fleet->hosts[(cast.owner->index + 2) % 3];
    await_empty_outboxes(fleet); /* of audit records */
    return cast;
}

void cast_move_until(const struct cast *cast, enum move_stage stage)
{
    struct fleet *fleet = cast->fleet;
    begin_move(cast->third, cast->topic, 0, cast->other);
    FLEET_AWAIT(fleet, inside_move_stage(fleet, cast->first) >= MIN(stage, STAGE_SEALED));
    fleet->agreement.is_stalled = stage == STAGE_SEALED || stage == STAGE_ARRIVED;
    FLEET_AWAIT(fleet, inside_move_stage(fleet, cast->first) >= stage);
    EXPECT_EQUAL(inside_move_stage(fleet, cast->first), stage);
}

void cast_await_end_of_move(const struct cast *cast)
{
    cast->fleet->agreement.is_stalled = false;
    FLEET_AWAIT(cast->fleet, inside_move_stage(cast->fleet, cast->first) == STAGE_AT_REST);
}

static bool is_absent(const struct host *host)
{
    FOR_EACH_HOST (other, host->fleet) {
        if (other == host || !host_is_ready(other))
            continue;
        if (calls_can_reach(other->broker, host->id) ||
            (host_is_ready(host) && calls_can_reach(host->broker, other->id)))
            return false;
    }
    return true;
}

void await_absence(struct host *host)
{
    struct fleet *fleet = host->fleet;
    FLEET_AWAIT(fleet, is_absent(host) && fleet->agreement.leader != NULL &&
                           fleet->agreement.leader != host);
}

void isolate(struct host *host)
{
    network_split(host->fleet, 1U << host->index);
    await_absence(host);
}

void reunite(struct fleet *fleet)
{
    network_heal(fleet);
    FLEET_AWAIT(fleet, cluster_is_in_step(fleet));
}

void await_empty_outboxes(struct fleet *fleet)
{
    FOR_EACH_HOST (host, fleet)
        FLEET_AWAIT(fleet, !host_is_ready(host) || inside_outbox_messages(host) == 0);
}

void slow_down_commits(struct host *host)
{
    host->options.store.quick_sync_us = 0;
    restart(host);
    host->runtime.journal_delay_us = SLOW_COMMIT_MS * 1000;
}

const struct parcel *last_parcel(const struct fleet *fleet)
{
    return fleet->tracker.parcels->pdata[fleet->tracker.parcels->len - 1];
}
