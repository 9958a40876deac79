/* audit.h: checks that need a healthy broker and no new requests. They mostly ask questions, and
 * leave the judging to the model. */
#pragma once

#include "request.h"

/* Mends the disk, lets open requests finish, and ends polls that had no reason to wake. */
void audit_quiesce(struct world *world);

/* Reads back all that every topic holds, and counts it. Quiesces first. */
void audit_contents(struct world *world);

/* Consumes and acks until no topic has anything left. */
void audit_drain(struct world *world);

/* Deletes every topic and purges the events, and waits for all files and tombstones to go. */
void audit_delete_everything(struct world *world);

guint audit_count_files(const struct world *world, const char *prefix);
