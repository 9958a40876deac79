/* reckoning.h: the audits of a world that keeps a ledger. Like those of audit.h, they need a
 * healthy broker and no new requests, and leave most of the judging to the model. */
#pragma once

#include "request.h"

/* Mends the disk, lets open requests finish, ends polls that had no reason to wake, and then reads
 * back and counts all that every topic holds. */
void reckoning_inspect(struct world *world);

/* Resumes every consumer, and drains it until nothing more is due or waits to be copied. Then
 * balances the ledger. */
void reckoning_drain(struct world *world);

/* Waits for ephemeral consumers to expire, and then deletes every topic that can be. */
void reckoning_dismantle(struct world *world);

/* These three, or their like in audit.h. */
struct audits {
    void (*inspect)(struct world *world);
    void (*drain)(struct world *world);
    void (*dismantle)(struct world *world);
};

struct audits audits_for(const struct world *world);
