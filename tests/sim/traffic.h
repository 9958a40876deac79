/* traffic.h: clients that use every feature of delivery control at once, as the dice say, within
 * the rules that ledger.h sets them. */
#pragma once

#include "request.h"

#define SALVAGE_TOPIC "salvage"
#define WITNESS_CONSUMER "witness"

enum {
    TRAFFIC_MAX_ACTIONS = 16,
    TRAFFIC_MAX_LEASE_MS = 4000,
    TRAFFIC_MAX_HAND_OFF = 2,
};

/* The places in the graph of topics. A topic that is deleted gives its place to one with a new
 * name. */
enum place {
    PLACE_PLAIN,
    PLACE_ORDERED,
    PLACE_FIRST_CHILD, /* these two of the plain topic */
    PLACE_SECOND_CHILD,
    PLACE_CHILD_OF_ORDERED,
    PLACE_COUNT,
};

struct traffic {
    struct world *world;
    struct sim *sim;
    struct ledger *ledger;
    uint32_t weights[TRAFFIC_MAX_ACTIONS];
    uint32_t total_weight;
    unsigned places; /* a bit for each that this seed uses */
    uint32_t generations[PLACE_COUNT];
    uint32_t consumers_named;
    uint32_t newest_id;

    uint32_t max_payload_bytes;
    uint32_t max_pause_us;
    uint32_t delay_percent;
    uint32_t id_percent;
    uint32_t failure_percent;  /* of settles */
    uint32_t upheaval_percent; /* of changes that excuse losses, such as a purge or a seek */

    GPtrArray *held; /* the ledger's leases that a client means to settle */
    bool is_running;
    bool is_administering;
};

/* traffic.c */

/* Gives the world a ledger in place of its model. */
void traffic_init(struct traffic *traffic, struct world *world);
void traffic_free(struct traffic *traffic);

/* Returns early if the broker goes down. Requests may still be open afterwards. */
void traffic_run(struct traffic *traffic, uint32_t action_count);

/* Submits a command whose answer only the ledger needs. */
struct request *traffic_send(struct traffic *traffic, const struct ledger_topic *topic,
                             struct command command);

/* Any consumer of the topic, now and then a deleted one. */
struct reader *traffic_draw_reader(struct traffic *traffic, const struct ledger_topic *topic);

/* traffic_catalog.c */

/* NULL while the place is empty. */
struct ledger_topic *traffic_topic_at(struct traffic *traffic, enum place place);
bool traffic_is_for_letters(const struct ledger_topic *topic);

/* These do nothing while another change is under way. The first makes whatever is missing, and
 * returns whether something was. */
bool traffic_build(struct traffic *traffic);
void traffic_administer(struct traffic *traffic, struct ledger_topic *topic);

/* traffic_messages.c */

void traffic_produce(struct traffic *traffic, struct ledger_topic *topic);
void traffic_use_schedule(struct traffic *traffic, struct ledger_topic *topic);

/* Fills up to TRAFFIC_MAX_HAND_OFF of `messages`, and perhaps none. */
struct produce traffic_draw_hand_off(struct traffic *traffic, struct new_message *messages);

/* Mostly ANY_PARTITION. */
uint32_t traffic_draw_pin(struct traffic *traffic, const struct ledger_topic *topic);
uint32_t traffic_draw_partition(struct traffic *traffic, const struct ledger_topic *topic);
