/* model.h: what clients are entitled to, given all that they have asked and been told.
 *
 * The model predicts nothing. It sees each command when it is submitted and when it is answered,
 * and fails the run if no correct broker could have given that answer. What was known before a
 * command was submitted binds it; what overlapped with it may go either way. Those moments are
 * ordered by ticks, which count from 1, so that 0 means "not yet". */
#pragma once

#include "sim_runtime.h"

#include "broker/command.h"

enum {
    MODEL_MAX_PARTITIONS = 6,
    MODEL_MIN_PAYLOAD_BYTES = 8,
};

struct model_topic {
    uint64_t id;
    char *name;
    struct topic_settings settings; /* the latest that were committed */
    uint64_t purged_revision;
    bool is_deleted;
    uint64_t deleted_at; /* when a client was told */
    bool is_purging;     /* a purge is committed, and may have yet to take effect */

    /* The broker lags behind the catalog, so it may be using any settings since it last caught up.
     */
    uint64_t shortest_retention_ms;
    uint64_t smallest_cap_bytes;
    uint64_t shortest_lease_ms;
    uint64_t longest_lease_ms;
    bool ever_freed_acked;

    bool is_damaged;
    uint64_t offered_bytes;
    GPtrArray *messages;
    GPtrArray *logs[MODEL_MAX_PARTITIONS]; /* by offset; NULL where no message is known */
};

/* One produce. */
struct model_batch {
    uint64_t stored_at;  /* when it was confirmed, or any of it was seen */
    uint64_t absent_at;  /* when it was refused, or found missing */
    uint64_t doubted_at; /* when it ended with no verdict */
    uint64_t steady_ms;  /* when it was submitted */
};

struct model_message {
    uint32_t id;
    struct model_topic *topic;
    struct model_batch *batch;
    struct buffer key;
    struct buffer payload;
    bool is_json;

    bool is_placed; /* the next three are known */
    uint32_t partition;
    uint64_t offset;
    uint64_t time_ms;

    bool is_excused; /* retention, a cap, a purge or damage may have taken it */
    uint64_t purged_at;
    uint64_t acked_at;
    uint32_t open_acks;
    uint64_t ack_doubted_at;
    GPtrArray *leases;
};

struct model_lease {
    struct model_message *message;
    struct receipt receipt;
    uint32_t deliveries;
    uint64_t granted_at;

    /* These two hold only while the wall clock has stepped `wall_steps` times. */
    uint64_t earliest_end_ms;
    uint64_t latest_end_ms;
    uint32_t wall_steps;

    uint32_t open_settles;
    bool is_contended; /* settles overlap, so their order is unknown */
    uint32_t endings;  /* acks, nacks and releases ever submitted */
    uint64_t ended_at;
    bool may_be_released;
    bool may_be_forgotten; /* the process died before the lease was surely durable */
    const struct model_lease *successor;
};

/* A command, and how things stood when it was submitted. */
struct model_call {
    struct command command;
    struct model_topic *topic; /* that its name stood for; NULL for none */
    bool is_ignored;           /* the model does not follow its topic */
    uint64_t submitted_at;
    uint64_t wall_ms;
    uint32_t wall_steps;
    uint32_t partitions;
    struct browse browse;      /* as it was asked */
    struct model_batch *batch; /* of a produce */
};

struct model {
    struct sim *sim;
    struct sim_runtime *runtime;
    uint64_t tick;
    uint64_t started_at;      /* of this process */
    uint64_t durable_through; /* every lease granted before this is durable */
    GPtrArray *topics;
    GPtrArray *batches;
    GPtrArray *messages; /* by id */
    GPtrArray *leases;
};

/* model.c */

void model_init(struct model *model, struct sim_runtime *runtime);
void model_free(struct model *model);

/* `context` is the model. */
void model_follow_catalog(void *context, const struct catalog *catalog);

/* `named` is what the broker's catalog holds under the command's topic name, or NULL. */
void model_submit(struct model *model, struct model_call *call, const struct catalog_topic *named);
void model_answer(struct model *model, struct model_call *call);

void model_end_process(struct model *model, bool was_clean);

/* The broker has acted on every catalog entry. */
void model_catch_up(struct model *model);

/* No commit time in the batch can be lower, however the clock has stepped. */
static inline uint64_t model_earliest_ms(const struct model *model, const struct model_batch *batch)
{
    return model->runtime->lowest_origin_ms + batch->steady_ms;
}

/* Whether the broker has the right to have lost the message, acked or not. */
bool model_may_drop(const struct model *model, const struct model_message *message);

/* Whether a failed command may have taken effect. */
bool model_is_in_doubt(const struct command *command);

/* Whether something that happened at `tick`, or has yet to, binds the call. */
static inline bool model_precedes(uint64_t tick, const struct model_call *call)
{
    return tick != 0 && tick < call->submitted_at;
}

/* model_messages.c */

/* Makes up a message unlike any other. The model owns its bytes. */
struct message model_invent(struct model *model, struct slice key, size_t payload_bytes);

/* The message whose payload starts `bytes`, or NULL. */
struct model_message *model_identify(const struct model *model, struct slice bytes);

/* Checks a message that the broker has shown, and returns the model's. */
struct model_message *model_witness(struct model *model, const struct model_call *call,
                                    const struct delivery *delivery);

/* After a browse of the whole topic that was begun at `tick`: what was not seen was not stored. */
void model_resolve_doubts(struct model *model, struct model_topic *topic, uint64_t tick);

void model_submit_produce(struct model *model, struct model_call *call);
void model_answer_produce(struct model *model, struct model_call *call);

/* model_reads.c */

/* The one consumer that a describe has reported on. */
const struct consumer_report *model_sole_report(const struct describe *describe);

void model_answer_browse(struct model *model, struct model_call *call);
void model_answer_describe(struct model *model, struct model_call *call);

/* model_leases.c */

bool model_may_be_acked(const struct model_message *message);
bool model_is_surely_leased(const struct model *model, const struct model_lease *lease);
void model_answer_consume(struct model *model, struct model_call *call);
void model_submit_settle(struct model *model, struct model_call *call);
void model_answer_settle(struct model *model, struct model_call *call);
