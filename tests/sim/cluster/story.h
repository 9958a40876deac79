/* story.h: directed stories of a cluster, each named for the promise that it checks. One runs under
 * several seeds, and the tracker checks every answer in it. It begins with no hosts, and the ending
 * follows it. */
#pragma once

#include "ending.h"
#include "inside.h"

#include "sim/runner.h"

#define STORY(name) RUNNER_SCENARIO(name, struct fleet, fleet)

#define EXPECT_CODE(errand, wanted) EXPECT_ERROR(&client_await(errand)->command.error, wanted, "")

#define SLOW_COMMIT_MS UINT64_C(200)

#define PLAIN ((struct topic_plan){0})
#define TO_FIRST ((struct parcel_plan){.partition = 0})
#define WITH_ID ((struct parcel_plan){.partition = 0, .has_id = true})
#define ONE ((struct consume){.partition = ANY_PARTITION, .max = 1})

/* Three hosts, and the topic "orders", whose first partition is on `owner`. */
struct cast {
    struct fleet *fleet;
    struct host *owner;
    struct host *other; /* the target of its move, in stories that have one */
    struct host *third;
    struct tracked_topic *topic;
    struct partition_id first;
};

struct cast cast_assemble(struct fleet *fleet, struct topic_plan plan);

/* Starts the move to `other` through `third`, and returns as soon as it has reached the stage. The
 * log is stalled from the moment that the source is sealed, unless the stage is a later one. */
void cast_move_until(const struct cast *cast, enum move_stage stage);

/* Lets the log go on, and waits until the move is over, one way or the other. */
void cast_await_end_of_move(const struct cast *cast);

/* Cuts the host off, and waits until both sides have noticed. */
void isolate(struct host *host);

/* Heals the network, and waits until the cluster is in step. */
void reunite(struct fleet *fleet);

/* Waits until the host is no longer reached by any that is ready. */
void await_absence(struct host *host);

void await_empty_outboxes(struct fleet *fleet);

/* Restarts it, and from then on no batch is written until SLOW_COMMIT_MS after it has closed. */
void slow_down_commits(struct host *host);

/* The parcel that was made up last. */
const struct parcel *last_parcel(const struct fleet *fleet);
