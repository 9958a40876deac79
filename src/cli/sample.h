/* sample.h: the messages that `bench` sends. Each is JSON of an exact size with varied values, and
 * follows from its run and its number, so that whoever receives it can check every byte. */
#pragma once

#include "base/buffer.h"

enum {
    SAMPLE_MIN_BYTES = 32,
};

struct sample_id {
    uint32_t run;
    uint32_t number;
};

void sample_append(struct buffer *out, struct sample_id id, size_t size);

/* False if `payload` does not start as a sample does. */
bool sample_identify(struct slice payload, struct sample_id *id);
