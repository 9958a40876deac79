/* load.h: the work of `bench`: threads that produce a run of samples, and then consume it. */
#pragma once

#include "cli/call.h"
#include "cli/latency.h"

struct load_plan {
    const struct call *call;
    const char *topic;
    uint32_t run; /* tells this run's samples from any other's */
    uint64_t count;
    uint64_t size_bytes;
    uint64_t workers;
    uint64_t batch;
};

struct load_result {
    uint64_t messages;
    uint64_t duration_us;
    struct latency latency; /* of a produce, or of a consume with its ack */
    uint64_t redelivered;
    uint64_t left_over; /* samples of earlier runs, acked and not counted in `messages` */
};

/* Both show their progress on a terminal. */
bool load_produce(const struct load_plan *plan, struct load_result *result, struct error *error);

/* Fails unless every sample of the run comes back unchanged. It acks nothing but samples. */
bool load_consume(const struct load_plan *plan, struct load_result *result, struct error *error);
