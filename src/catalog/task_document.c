/*   {"id":"77d2f3405be01c9a","to":"parcels","rate":50,"ends":[4,0,9],"to_move":13,
 *    "driver":"0000000000000001","status":"failed","moved":7,"failure":"...",
 *    "to_id":"5be01c9a77d2f340","starter_id":3,"started_at_ms":1800000000000}
 *
 * `to` and `failure` are left out where there are none. A snapshot lists the oldest task first. */
#include "catalog/task_document.h"

#include "catalog/document.h"

static const char *const status_names[TASK_STATUS_COUNT] = {
    [TASK_RUNNING] = "running",     [TASK_CANCELLING] = "cancelling",
    [TASK_COMPLETED] = "completed", [TASK_CANCELLED] = "cancelled",
    [TASK_FAILED] = "failed",
};

static json_t *encode_optional(const char *text)
{
    return text != NULL ? document_encode_text(slice_of_string(text)) : NULL;
}

json_t *task_encode(const struct redrive_task *task)
{
    return json_pack("{so so* sI so sI so ss sI so* so sI sI}", "id", document_encode_id(task->id),
                     "to", encode_optional(task->to), "rate", (json_int_t)task->rate, "ends",
                     document_encode_offsets(task->ends, task->end_count), "to_move",
                     (json_int_t)task->to_move, "driver", document_encode_id(task->driver),
                     "status", status_names[task->status], "moved", (json_int_t)task->moved,
                     "failure", encode_optional(task->failure), "to_id",
                     document_encode_id(task->to_id), "starter_id", (json_int_t)task->starter_id,
                     "started_at_ms", (json_int_t)task->started_at_ms);
}

static bool decode_status(const char *name, enum task_status *status, struct error *error)
{
    for (*status = 0; *status < TASK_STATUS_COUNT; ++*status) {
        if (strcmp(name, status_names[*status]) == 0)
            return true;
    }
    return error_set(error, ERROR_NEWER_FORMAT, "unknown status of a task \"%s\"", name);
}

bool task_decode(json_t *object, struct redrive_task *task, struct error *error)
{
    const char *id = NULL;
    const char *driver = NULL;
    const char *status = NULL;
    const char *to_id = NULL;
    json_t *ends = NULL;
    json_int_t rate = 0;
    json_int_t to_move = 0;
    json_int_t moved = 0;
    json_int_t starter_id = 0;
    json_int_t started_at_ms = 0;
    if (!document_unpack(object, error, "{ss s?s sI so sI ss ss sI s?s ss sI sI}", "id", &id, "to",
                         &task->to, "rate", &rate, "ends", &ends, "to_move", &to_move, "driver",
                         &driver, "status", &status, "moved", &moved, "failure", &task->failure,
                         "to_id", &to_id, "starter_id", &starter_id, "started_at_ms",
                         &started_at_ms))
        return false;
    task->rate = (uint64_t)rate;
    task->to_move = (uint64_t)to_move;
    task->moved = (uint64_t)moved;
    task->starter_id = (uint64_t)starter_id;
    task->started_at_ms = (uint64_t)started_at_ms;
    return document_decode_id(id, &task->id, error) &&
           document_decode_id(driver, &task->driver, error) &&
           document_decode_id(to_id, &task->to_id, error) &&
           decode_status(status, &task->status, error) &&
           document_decode_offsets(ends, &task->ends, &task->end_count, error);
}

json_t *task_encode_all(const struct catalog *catalog, uint64_t topic_id)
{
    const struct held_topic *held = state_topic(catalog, topic_id);
    json_t *list = held->task_count > 0 ? json_array() : NULL;
    for (uint32_t i = held->task_count; i > 0; i--)
        json_array_append_new(list, task_encode(&held->tasks[i - 1]));
    return list;
}

/* What a start needs may have gone since, so its check does not apply. */
bool task_restore_all(struct catalog *catalog, struct held_topic *held, json_t *list,
                      struct error *error)
{
    size_t count = json_array_size(list);
    if (list != NULL && (count == 0 || count > TASK_MAX_KEPT))
        return error_set(error, ERROR_CORRUPT, "a topic's tasks are not a list of 1 to %d",
                         TASK_MAX_KEPT);
    for (size_t i = 0; i < count; i++) {
        struct redrive_task task = {0};
        bool is_valid = task_decode(json_array_get(list, i), &task, error) &&
                        (!task_is_active(&task) || i == count - 1 ||
                         error_set(error, ERROR_CORRUPT, "an active task is not the newest"));
        if (is_valid)
            state_add_task(catalog, held, &task);
        g_free(task.ends);
        if (!is_valid)
            return false;
    }
    return true;
}
