/* traffic.h: clients that send random commands through random hosts, in the background. */
#pragma once

#include "steps.h"

#define TRAFFIC_MAX_WAIT_MS (4 * SECOND_MS) /* of any lease or delay */

enum {
    TRAFFIC_ACTIONS = 12,
};

struct traffic {
    struct fleet *fleet;
    struct sim *sim;

    struct tracked_topic *orders;   /* plain, with two consumers, dead letters and children */
    struct tracked_topic *accounts; /* ordered, with an ordered child */
    struct tracked_topic *postings; /* ordered, and gets what `accounts` hands off */
    struct tracked_topic *receipts; /* plain, and gets what `orders` hands off */
    struct tracked_topic *alarms;   /* gets so few messages that its polls sleep through faults */

    /* Drawn from the seed. */
    uint32_t weights[TRAFFIC_ACTIONS];
    uint32_t total_weight;
    uint64_t max_gap_us;
    uint32_t key_count;
    bool grows_orders; /* in which case no message for it is sent again */

    GPtrArray *held;    /* tickets */
    GPtrArray *settled; /* the latest of those */
    bool is_running;
    bool is_scheduled;
};

/* Creates the topics. The cluster must be well. */
void traffic_init(struct traffic *traffic, struct fleet *fleet);

/* After the fleet's last turn. */
void traffic_free(struct traffic *traffic);

void traffic_start(struct traffic *traffic);

/* Commands that have been sent run on. */
void traffic_stop(struct traffic *traffic);

/* For a command whose answer only the tracker needs. */
void traffic_forget(struct errand *errand);

/* Any that has not been deleted. */
struct tracked_topic *traffic_draw_topic(struct traffic *traffic);
