/* ballast.h: a queue that is too large for the referee, and makes its partition's restatements take
 * several turns. Its messages never change but for their expiry, which is far off. */
#pragma once

#include "stage.h"

struct ballast {
    struct stage *stage;
    char queue[32];
    uint32_t size; /* that it is to have; 0 in a run without it */
    uint32_t confirmed;
    struct reply reply;
    bool is_busy;
};

/* Fills it further, or renews some of its messages. */
void ballast_stir(struct ballast *ballast, void *door);

/* A peek from that message on, and the check of its answer, which returns where to go on. */
struct command ballast_peek(const struct ballast *ballast, uint32_t first);
uint32_t ballast_check(const struct ballast *ballast, uint32_t first,
                       const struct priority_request *answer);
