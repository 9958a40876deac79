/* workload.h: one run, on one thread. It is a closed loop: each connection waits for an answer
 * before it sends its next request. */
#pragma once

#include "load/driver.h"

enum workload {
    WORKLOAD_PRODUCE, /* until the time or the count is reached */
    WORKLOAD_CYCLE,   /* the same, but each connection consumes and acks as many as it produced */
    WORKLOAD_FILL,    /* produces the count, and fails if the time is reached */
    WORKLOAD_DRAIN,   /* consumes and acks the count or a few more, and fails likewise */
    WORKLOAD_HOLD,    /* keeps a long poll of an empty topic open on each connection */
};

struct plan {
    const struct driver *driver;
    enum workload workload;
    uint16_t port;
    const char *topic;         /* with several topics, what precedes "-0", "-1" and so on */
    const char *payloads_path; /* may be NULL */
    uint32_t topics;           /* produces go to each in turn */
    uint32_t connections;
    uint32_t batch;
    uint64_t count;
    uint64_t backlog; /* the count of the fill that came before a drain, else 0 */
    int64_t duration_us;
    int patience_s; /* a run that gets nowhere for this long fails */
};

/* A lap is a produce, or a consume and its ack, or in a cycle all three. */
struct outcome {
    uint64_t messages;
    int64_t elapsed_us;
    int64_t cpu_us; /* the generator's own */
    uint32_t lap_p50_us;
    uint32_t lap_p99_us;
    uint32_t lap_max_us;
};

/* Returns only if all went well. */
struct outcome workload_run(const struct plan *plan);
