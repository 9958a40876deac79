/* command.h: what every protocol asks of the broker. A command is a value: the caller zeroes it,
 * fills in the request, submits it, and reads the result when `done` runs. */
#pragma once

#include "base/list.h"
#include "base/runtime.h"
#include "catalog/catalog.h"
#include "store/message.h"
#include "store/waiter.h"

#include <glib.h>

#define ANY_PARTITION UINT32_MAX
#define COMMAND_MAX_LEASE_MS (12 * HOUR_MS)

/* The most that one produce may hold, by message_content_size. */
#define COMMAND_MAX_PRODUCE_BYTES (16 * MIB)

/* A consume or a browse stops gathering once it holds this much. */
#define COMMAND_GATHER_BYTES (4 * MIB)

enum {
    COMMAND_MAX_ITEMS = 1000, /* messages or receipts in one command */
};

enum command_kind {
    COMMAND_PRODUCE,
    COMMAND_CONSUME,
    COMMAND_SETTLE,
    COMMAND_BROWSE,
    COMMAND_DESCRIBE,
    COMMAND_ADMINISTER,
};

/* Names one lease. */
struct receipt {
    uint32_t partition;
    uint64_t offset;
    uint64_t nonce; /* 1 to 2^63-1 */
};

struct new_message {
    struct message content; /* the broker fills in the offset and the times */
    uint32_t partition;     /* or ANY_PARTITION, which the broker replaces with its choice */
    uint64_t ttl_ms;        /* 0 for the topic's */
    bool is_duplicate;      /* result: its id had been seen, so it was not stored again */
};

/* Stores every message or none, and finishes once they are durable. */
struct produce {
    struct new_message *messages;
    size_t count; /* 1 to COMMAND_MAX_ITEMS */

    /* Set if the caller has found fault with the last message. Nothing is stored, and this is the
     * answer unless the topic is missing or an earlier message is at fault too. */
    const struct error *last_fault;

    /* Results. An error is about one message, or about the whole command. */
    bool has_culprit;
    size_t culprit;
};

/* Leases what is ready, or waits for something to be. Finding nothing is no error. */
struct consume {
    uint32_t partition; /* or ANY_PARTITION */
    uint32_t max;       /* 1 to COMMAND_MAX_ITEMS */
    uint64_t wait_ms;
    uint64_t lease_ms; /* 0 for the topic's */
};

enum settle_action {
    SETTLE_ACK,
    SETTLE_NACK,
    SETTLE_EXTEND,
    SETTLE_RELEASE, /* ready at once, and the delivery is not counted: it never reached anyone */
};

struct settlement {
    struct receipt receipt;
    enum settle_action action;
    uint64_t lease_ms; /* for an extend; 0 for the topic's */
    bool settled;      /* result; false means that the receipt names no live lease */
};

/* Settles each receipt on its own, and finishes once all that it saw is durable. */
struct settle {
    struct settlement *items;
    size_t count; /* up to COMMAND_MAX_ITEMS */
};

/* Reads without leasing, from the first message held at or after the start. */
struct browse {
    uint32_t partition;
    uint32_t max; /* 1 to COMMAND_MAX_ITEMS */
    uint64_t offset;
    bool by_time; /* start at `since_ms` rather than at `offset` */
    uint64_t since_ms;
    bool exact; /* a replay: ERROR_OFFSET_GONE unless `offset` is held or is yet to come */

    uint64_t next_offset; /* result: where to go on from */
};

struct partition_report {
    uint32_t segments;
    uint64_t oldest_offset;
    uint64_t next_offset;
    uint64_t high_watermark;
    uint64_t size_bytes;
    uint64_t oldest_segment_at_ms; /* 0 if there is none */
};

struct consumer_counts {
    uint64_t ready;
    uint64_t leased;
    uint64_t delayed;
    uint64_t blocked;
    uint64_t oldest_ready_age_ms;
};

/* Since the process started. */
struct topic_totals {
    uint64_t produced;
    uint64_t duplicates;
    uint64_t delivered;
    uint64_t acked;
    uint64_t nacked;
    uint64_t lapsed;
    uint64_t expired; /* past their time to live when a consume came to them */
    uint64_t dropped; /* unsettled when retention, the size cap or a purge took them */
    uint64_t corrupt; /* unreadable, and skipped */
};

/* Finishes once all that it saw is durable. */
struct describe {
    bool at_once; /* for monitoring, which need not wait for that */

    /* Results. */
    struct catalog_topic topic;
    struct partition_report *partitions; /* as many as `topic` has */
    struct consumer_counts counts;       /* of the default consumer */
    struct topic_totals totals;
    bool is_held; /* the topic keeps messages until they are acked, and has such a message */
};

/* Changes the catalog, and finishes once the change has taken effect here. A create takes its name
 * from the command's `topic`. */
struct administer {
    struct catalog_change change;

    struct catalog_topic topic; /* result, except of a delete */
};

struct delivery {
    struct message message;
    struct receipt receipt; /* a browse sets only its partition */
    uint32_t deliveries;    /* 1 the first time; 0 in a browse */
    uint64_t lease_expires_at_ms;
};

/* The broker's own notes on a command. */
struct command_progress {
    struct broker *broker;
    struct link membership;
    struct waiter waiter;
    struct timer deadline;
    uint64_t topic_id;
    uint32_t first_partition;
    uint32_t partitions_visited;
    bool started;
    bool parked;
    bool wait_is_over;
    struct buffer gathered; /* the bytes that `deliveries` point into */
};

struct command {
    enum command_kind kind;
    struct slice topic;
    union {
        struct produce produce;
        struct consume consume;
        struct settle settle;
        struct browse browse;
        struct describe describe;
        struct administer administer;
    };
    void (*done)(struct command *command);

    /* Results. The command owns them until command_clear. */
    struct error error; /* ERROR_NONE on success */
    GArray *deliveries; /* of struct delivery, after a consume or a browse; NULL for none */

    struct command_progress progress;
};

/* Frees the results of a command that is done, or that was never submitted. */
void command_clear(struct command *command);
