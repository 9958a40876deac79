#include "cli/settle.h"

#include "base/json_scan.h"

#define RELEASE "{\"action\":\"release\",\"receipt_handle\":"

/* The body is `start`, the handles with `between` them, and `end`. */
static const struct form {
    const char *path, *start, *between, *end;
} forms[] = {
    [SETTLE_ACK] = {"/ack", "{\"receipt_handles\":[", ",", "]}"},
    [SETTLE_EXTEND] = {"/ack?extend=true", "{\"receipt_handles\":[", ",", "]}"},
    [SETTLE_RELEASE] = {"/settle", "{\"settle\":[" RELEASE, "}," RELEASE, "}]}"},
};

struct request settle_request(const char *topic, enum settle_action action,
                              const struct incoming_message *messages, size_t count,
                              struct buffer *body)
{
    const struct form *form = &forms[action];
    body->size = 0;
    buffer_append(body, slice_of_string(form->start));
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            buffer_append(body, slice_of_string(form->between));
        buffer_append(body, messages[i].handle);
    }
    buffer_append(body, slice_of_string(form->end));
    return (struct request){
        .method = "POST",
        .topic = topic,
        .path = form->path,
        .body = buffer_slice(body),
    };
}

static bool scan_result(struct json_scanner *scanner)
{
    bool settled = false;
    struct json_span name;
    struct json_span value;
    json_scan_enter(scanner, JSON_KIND_OBJECT);
    while (json_scan_member(scanner, &name) && json_scan_value(scanner, &value)) {
        if (slice_equal(name.text, SLICE("\"status\"")))
            settled = slice_equal(value.text, SLICE("204"));
    }
    return settled;
}

size_t settle_count_refused(struct slice answer, size_t count)
{
    struct json_scanner scanner = json_scanner_of(answer);
    struct json_span name;
    json_scan_enter(&scanner, JSON_KIND_OBJECT);
    while (json_scan_member(&scanner, &name) && !slice_equal(name.text, SLICE("\"results\"")))
        json_scan_value(&scanner, &(struct json_span){0});
    json_scan_enter(&scanner, JSON_KIND_ARRAY);
    while (count > 0 && json_scan_element(&scanner))
        count -= scan_result(&scanner) ? 1 : 0;
    return count;
}
