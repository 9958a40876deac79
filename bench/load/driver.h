/* driver.h: what the workloads need of a protocol. A driver turns steps into bytes and bytes into
 * finished steps; the workload decides what comes next, and does the reading and writing. */
#pragma once

#include "load/connection.h"
#include "load/envelope.h"
#include "load/ledger.h"

enum {
    MAX_BATCH = 1000,
    MAX_SQS_BATCH = 10,
};

enum step {
    STEP_IDLE,
    STEP_PRODUCE,
    STEP_CONSUME,
    STEP_ACK,
    STEP_SETTLE, /* acks what the session holds, and consumes unless its count is 0 */
};

/* One client, with one request at a time. */
struct session {
    struct connection connection;
    struct ledger *ledger;
    struct envelope *envelope; /* only Dray's driver heeds it */
    struct slice login_header; /* the same; a whole line of HTTP, or empty */
    const char *credentials;   /* for SQS's driver: "key id:secret" */
    uint32_t number;
    uint32_t batch;   /* the most messages in a step */
    uint32_t wait_ms; /* how long a consume waits when nothing is ready */
    bool settles;     /* it acks with STEP_SETTLE */

    enum step step;
    struct slice topic;
    uint32_t count; /* of messages to produce, to consume at most, or to ack */

    /* The driver fills these two in a consume. They last until the next one starts. */
    uint32_t received;
    struct buffer receipts;

    uint32_t awaited; /* for the driver's use; zero when a step starts */
    void *state;      /* for the driver's use; starts zeroed */
};

struct driver {
    const char *name;
    size_t state_bytes;
    bool quotes_payloads; /* it puts them in JSON strings */

    /* Untimed. Each blocks until it is done, and may be NULL. */
    void (*greet)(struct session *session);
    void (*create_topic)(struct session *session); /* accepts one that exists */
    void (*subscribe)(struct session *session);
    void (*part)(struct session *session);

    /* Each appends a step's whole request to the output. `consume` is NULL if the server pushes. */
    void (*produce)(struct session *session);
    void (*consume)(struct session *session);
    void (*ack)(struct session *session);
    void (*settle)(struct session *session); /* only Dray's driver has it */

    /* Takes what it can of the input, and returns whether the step is finished. Fails the run on
     * any answer but success. */
    bool (*read)(struct session *session);
};

extern const struct driver dray_driver;
extern const struct driver redis_driver;
extern const struct driver amqp_driver;
extern const struct driver nats_driver;
extern const struct driver nats_atomic_driver;
extern const struct driver sqs_driver;
extern const struct driver dray_priority_driver;
extern const struct driver redis_priority_driver;
