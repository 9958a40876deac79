/* crawlers.h: the random clients of priority queues. Each has a queue and a referee of its own. */
#pragma once

#include "ballast.h"
#include "plans.h"
#include "referee.h"

enum {
    MAX_CRAWLERS = 5,
};

struct crawler {
    struct crawlers *crawlers;
    char queue[32];
    uint32_t partition;
    struct referee referee;
    struct memory memory;
    uint32_t max_at_once; /* not counting pulls that wait */
    GPtrArray *visits;    /* its calls that are open, oldest first */

    /* After so many calls beside a pull that waits, it only watches that pull. */
    uint32_t calls_left;
    uint64_t patience_ms; /* between looks that find nothing */
    uint64_t next_watch_us;
    uint64_t suspect_since_us; /* a message has waited in its range; 0 if not */
    bool has_seen_nothing;
};

struct crawlers {
    struct stage *stage;
    struct crawler all[MAX_CRAWLERS];
    uint32_t count;
    struct ballast ballast; /* in the first one's partition */
    uint32_t versions;
    uint32_t cancel_percent;
    bool is_resting;    /* they begin nothing new */
    bool is_inspecting; /* no call may fail */
};

#define FOR_EACH_CRAWLER(item, crawlers)                                                           \
    for (struct crawler * (item) = (crawlers)->all; (item) < (crawlers)->all + (crawlers)->count;  \
         (item)++)

void crawlers_init(struct crawlers *crawlers, struct stage *stage);

/* No call may be open. */
void crawlers_free(struct crawlers *crawlers);

/* One of them does one thing, if it can. Runs no turn. */
void crawlers_step(struct crawlers *crawlers);

bool crawlers_are_idle(const struct crawlers *crawlers);

void crawler_send(struct crawler *crawler, void *door, struct ranked_call call);

/* Whether a pull is known to be waiting in that partition. */
bool crawlers_wait_on(const struct crawlers *crawlers, uint32_t partition);
