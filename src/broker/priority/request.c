/* What can be said of a priority request by itself. */
#include "base/utf8.h"
#include "broker/command.h"
#include "broker/priority/content.h"

#include <inttypes.h>
#include <math.h>

uint32_t priority_partition_of(struct slice queue)
{
    return (uint32_t)(fingerprint_of(queue, 0).low % PRIORITY_PARTITIONS);
}

static bool check_size(struct slice text, const char *what, uint64_t max_bytes, struct error *error)
{
    return text.size <= max_bytes ||
           error_set(error, ERROR_INVALID, "%s has %zu bytes, and the most is %" PRIu64, what,
                     text.size, max_bytes);
}

static bool check_text(struct slice text, const char *what, uint64_t max_bytes, struct error *error)
{
    return check_size(text, what, max_bytes, error) &&
           (utf8_is_valid(text) || error_set(error, ERROR_INVALID, "%s is not UTF-8", what));
}

static bool check_name(struct slice name, const char *what, struct error *error)
{
    if (name.size == 0)
        return error_set(error, ERROR_INVALID, "%s is empty", what);
    return check_text(name, what, PRIORITY_MAX_NAME_BYTES, error);
}

static bool check_score(double score, struct error *error)
{
    return !isnan(score) || error_set(error, ERROR_INVALID, "a score is not a number");
}

/* Items */

/* Adds the item's size to `bytes`. */
static bool check_item(const struct priority_request *request, size_t index, uint64_t *bytes,
                       struct error *error)
{
    if (request->action == PRIORITY_ADD) {
        const struct priority_new_message *message = &request->messages[index];
        *bytes += new_message_size(request->queue, message);
        return check_name(message->addition.id, "the id", error) &&
               check_score(message->addition.score, error) &&
               content_check(&message->content, error);
    }
    if (request->action == PRIORITY_SETTLE) {
        const struct priority_settle_item *item = &request->items[index];
        const struct priority_settlement *settlement = &item->settlement;
        *bytes += settlement->id.size + settlement->breakpoint.size + priority_reason(item).size;
        return check_name(settlement->id, "the id", error) &&
               check_score(settlement->score, error) &&
               check_score(settlement->score_subtract, error) &&
               check_text(settlement->breakpoint, "the breakpoint", PRIORITY_MAX_BREAKPOINT_BYTES,
                          error);
    }
    *bytes += request->ids[index].size;
    return check_name(request->ids[index], "the id", error);
}

static bool check_items(const struct priority_request *request, size_t min, size_t max,
                        struct error *error)
{
    if (request->count < min || request->count > max)
        return error_set(error, ERROR_INVALID,
                         "the request names %zu messages, and must name %zu to %zu", request->count,
                         min, max);
    uint64_t bytes = 0;
    for (size_t i = 0; i < request->count; i++) {
        if (!check_item(request, i, &bytes, error))
            return request->count > 1 && error_prefix(error, "message %zu", i);
    }
    return bytes <= COMMAND_MAX_PRODUCE_BYTES ||
           error_set(error, ERROR_TOO_LARGE,
                     "the messages take %" PRIu64 " bytes together, and the most is %" PRIu64
                     "; send fewer at a time",
                     bytes, COMMAND_MAX_PRODUCE_BYTES);
}

/* Requests */

static bool check_selection(const struct priority_selection *selection, struct error *error)
{
    if (selection->max == 0 || selection->max > PRIORITY_MAX_PULL)
        return error_set(error, ERROR_INVALID, "max must be 1 to %d", PRIORITY_MAX_PULL);
    return check_score(selection->range.min, error) && check_score(selection->range.max, error);
}

bool priority_request_check(const struct priority_request *request, struct error *error)
{
    if (!priority_is_about_all(request->action) &&
        !check_name(request->queue, "the queue's name", error))
        return false;
    switch (request->action) {
    case PRIORITY_ADD:
        return check_items(request, 1, PRIORITY_MAX_ITEMS, error);
    case PRIORITY_REMOVE:
    case PRIORITY_SETTLE:
    case PRIORITY_GIVE_BACK:
        return check_items(request, 0, PRIORITY_MAX_ITEMS, error);
    case PRIORITY_GET:
        return check_items(request, 1, 1, error);
    case PRIORITY_PULL:
    case PRIORITY_PEEK:
        return check_selection(&request->selection, error);
    case PRIORITY_LIST:
        return check_size(request->queue, "the prefix", PRIORITY_MAX_NAME_BYTES, error) &&
               check_size(request->after, "the name to list after", PRIORITY_MAX_NAME_BYTES,
                          error) &&
               check_selection(&request->selection, error);
    default:
        return true;
    }
}
