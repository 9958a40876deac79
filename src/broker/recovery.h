/* recovery.h: the broker's side of checkpoints and of replay. These are the callbacks of a
 * store_owner, whose context is the broker. */
#pragma once

#include "store/state_log.h"

bool recovery_restore_entry(void *context, struct state_key key, struct slice value,
                            struct error *error);

bool recovery_replay_batch(void *context, struct slice batch, struct error *error);

void recovery_save_changes(void *context, struct buffer *entries);
