/* sim_priority.h: priority commands for directed stories, of one node or of several. Messages are
 * known by number, and each command owns what it points to. */
#pragma once

#include "sim.h"

#include "broker/command.h"

#define RANKED_LEASE_MS (20 * SECOND_MS)

enum {
    RANKED_PAYLOAD_BYTES = 200,
};

/* Of the message's payload, which no other number or version has. Lent until the next call. */
struct slice ranked_payload(uint32_t number, uint32_t version);

struct command ranked_command(enum priority_action action, const char *queue);

/* Each of these is about the numbers from `first` on. A message is added with its number plus one
 * as its score, and an ack gives it that again. */
struct command ranked_add(const char *queue, uint32_t first, uint32_t count, uint32_t version);
struct command ranked_ack(const char *queue, uint32_t first, uint32_t count, uint64_t lock_ms);
struct command ranked_remove(const char *queue, uint32_t first, uint32_t count);

struct command ranked_get(const char *queue, uint32_t number);

/* With leases of RANKED_LEASE_MS. */
struct command ranked_pull(const char *queue, uint32_t max, uint64_t wait_ms);

struct command ranked_list(const char *prefix, const char *after, uint32_t max);

/* Fails the run unless just those were delivered, in order and with that version's payloads. */
void ranked_expect(const struct priority_request *answer, uint32_t first, uint32_t count,
                   uint32_t version);

/* How many leases have lapsed since the broker started, in the queues with that one's prefix. */
uint64_t ranked_timeouts(struct broker *broker, const char *queue);
