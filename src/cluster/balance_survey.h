/* balance_survey.h: one pass over the catalog, which finds for each pair of members the partition
 * that is best moved from one to the other. Members go by their positions. Private to balance.c. */
#pragma once

#include "cluster/balance.h"

struct offer {
    struct partition_id partition; /* zeroed if the source has nothing that may move */
    int clashes;   /* how many more pairs of twins would share a node; below 0 if fewer would */
    int spread;    /* below 0 if the topic would be spread more evenly, and above if less */
    bool is_picky; /* it must leave, and has twins to avoid, so it chooses before others */
};

struct survey {
    const struct catalog *catalog;
    const struct absences *absences;
    GHashTable *resting;

    uint32_t count;
    uint32_t staying;
    const struct catalog_member *members[CATALOG_MAX_MEMBERS];
    uint32_t loads[CATALOG_MAX_MEMBERS];
    bool is_live[CATALOG_MAX_MEMBERS];
    bool has_budget[CATALOG_MAX_MEMBERS];

    /* By source and target. Each source is live, and each target can receive. */
    struct offer *offers;
    struct offer *system_offers; /* only from draining members */
};

/* Fills in the members, and no offers yet. */
struct survey survey_members(const struct catalog *catalog, const struct absences *absences,
                             GHashTable *resting);
void survey_offers(struct survey *survey);
void survey_clear(struct survey *survey);

static inline bool offer_exists(const struct offer *offer)
{
    return offer->partition.topic_id != 0;
}

/* Below 0 if the left one is better. Any is better than none. */
int offer_compare(const struct offer *left, const struct offer *right);
