/* scenario.h: directed stories, each named for the promise that it checks. A scenario runs under
 * several seeds, which vary the timing and the fate of unsynced writes, and the model checks every
 * answer in it. It begins with the broker down and the disk empty, and ends with a full audit. */
#pragma once

#include "audit.h"
#include "damage.h"
#include "reckoning.h"
#include "runner.h"

#define SCENARIO(name) RUNNER_SCENARIO(name, struct world, world)

void scenario_play(const struct scenario *scenario, struct world *world);

/* The steps of a story. Unless it is named try_ or begin_, a step waits and must succeed. */

#define LEASE_MS (30 * SECOND_MS)
#define PAYLOAD_BYTES UINT64_C(200)

/* What is left at zero gives one partition that keeps everything, with leases of LEASE_MS. */
#define SETTINGS(...) ((struct topic_settings){{__VA_ARGS__}})
#define PLAIN SETTINGS(0)
#define UNTIL_ACKED SETTINGS([TOPIC_RETENTION_POLICY] = RETENTION_ACKED)

void create_topic(struct world *world, const char *topic, struct topic_settings settings);
struct request *begin_delete(struct world *world, const char *topic);
void delete_topic(struct world *world, const char *topic);

/* Commits an entry that the broker did not propose, as another node would. */
void commit_elsewhere(struct world *world, struct catalog_change change);

/* Starts the broker and creates a topic. */
void start_with_topic(struct world *world, const char *topic, struct topic_settings settings);

/* Cuts the power, with any fate for what was not synced, and starts the broker again. */
void power_cycle(struct world *world);

/* Waits for a checkpoint that covers all that has happened. */
void await_checkpoint(struct world *world);

/* One batch of messages of PAYLOAD_BYTES. */
struct request *begin_produce(struct world *world, const char *topic, uint32_t count);
const struct error *try_produce(struct world *world, const char *topic, uint32_t count);

/* The same, in a world that keeps a ledger. */
struct request *begin_delayed_produce(struct world *world, const char *topic, uint32_t count,
                                      uint64_t delay_ms);

/* In as many batches as it takes. */
void produce(struct world *world, const char *topic, uint32_t count);

struct request *begin_poll(struct world *world, const char *topic, uint32_t partition);
struct request *consume(struct world *world, const char *topic, uint32_t max);
struct receipt consume_one(struct world *world, const char *topic);

/* Whether the receipt named a live lease. */
bool settle(struct world *world, const char *topic, struct receipt receipt,
            enum settle_action action);

/* Consumes and acks whatever is ready, and returns how many that was. */
uint64_t ack_all(struct world *world, const char *topic);

const struct describe *describe(struct world *world, const char *topic);

/* Of the default consumer. */
const struct consumer_report *report(struct world *world, const char *topic);

/* Messages count from 0, in the order of their produces. */
struct model_message *message_number(const struct world *world, uint32_t number);
