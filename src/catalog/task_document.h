/* task_document.h: redrive tasks in entries and snapshots. Private to this folder. */
#pragma once

#include "catalog/state.h"

json_t *task_encode(const struct redrive_task *task);

/* `task` borrows from `object`, but for its ends. The caller frees those, after a failure too. */
bool task_decode(json_t *object, struct redrive_task *task, struct error *error);

/* These two are for all of a topic's, and NULL is none. */
json_t *task_encode_all(const struct catalog *catalog, uint64_t topic_id);
bool task_restore_all(struct catalog *catalog, struct held_topic *held, json_t *list,
                      struct error *error);
