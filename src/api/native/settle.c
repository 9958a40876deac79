/* settle.c: ack, extend and nack, for one handle or for a list. */
#include "api/native/json_body.h"
#include "api/native/receipt.h"
#include "api/native/routes.h"

#define MAX_BODY_BYTES (64 * KIB)

enum {
    RESULT_FRAME_BYTES = 64, /* what surrounds the text of one error in a list's answer */
};

struct settle_call {
    struct call call;
    bool is_list;
    struct settlement single; /* in a list, the pattern for each item */

    GArray *items; /* of struct settlement: one for each handle that is well formed */
    size_t handle_count;
    bool *is_malformed; /* for each handle */
};

static const struct error malformed_handle = {
    ERROR_INVALID,
    "malformed receipt handle: send a consumed message's receipt_handle unchanged",
};

static const struct error lease_gone = {
    ERROR_LEASE_GONE,
    "receipt handle no longer matches an active reservation: consume again for a new "
    "one, and ack or extend it in time",
};

static struct settle_call *settle_call_of(struct call *call)
{
    return CONTAINER_OF(call, struct settle_call, call);
}

static bool read_action(const struct query *query, enum settle_action *action, struct error *error)
{
    struct slice extend = {0};
    if (!query_text(query, PARAMETER_EXTEND, &extend, error))
        return false;
    if (extend.size == 0 || slice_equal(extend, SLICE("false")))
        *action = SETTLE_ACK;
    else if (slice_equal(extend, SLICE("true")) || slice_equal(extend, SLICE("1")))
        *action = SETTLE_EXTEND;
    else if (slice_equal(extend, SLICE("0")))
        *action = SETTLE_NACK;
    else
        return error_set(
            error, ERROR_INVALID,
            "extend must be true or 1 to extend the lease, 0 to nack, or false to ack");
    return true;
}

static bool prepare(struct call *call, const struct query *query, struct error *error)
{
    struct settle_call *self = settle_call_of(call);
    struct settlement *single = &self->single;
    if (!query_forbid(query, PARAMETER_BIT(PARAMETER_DELAY), NOT_SUPPORTED, error) ||
        !read_action(query, &single->action, error) ||
        !query_lease(query, &single->lease_ms, error))
        return false;
    if (single->action != SETTLE_EXTEND &&
        !query_forbid(query, PARAMETER_BIT(PARAMETER_LEASE), "goes only with extend=true", error))
        return false;

    self->is_list = !query_has(query, PARAMETER_RECEIPT_HANDLE);
    struct slice handle = {0};
    if (!query_text(query, PARAMETER_RECEIPT_HANDLE, &handle, error))
        return false;
    if (self->is_list || receipt_parse(handle, &single->receipt))
        return true;
    *error = malformed_handle;
    return false;
}

static void answer_single(struct command *command)
{
    struct call *call = call_of(command);
    if (call_answer_failure(call))
        return;
    if (settle_call_of(call)->single.settled)
        call_answer_empty(call, HTTP_STATUS_NO_CONTENT);
    else
        call_fail(call, &lease_gone);
}

static void append_result(struct buffer *out, const struct error *failure)
{
    if (failure == NULL) {
        buffer_append(out, SLICE("{\"status\":204}"));
        return;
    }
    buffer_append(out, SLICE("{\"status\":"));
    buffer_append_decimal(out, status_of_error(failure->code));
    buffer_append_byte(out, ',');
    status_append_error(out, failure);
    buffer_append_byte(out, '}');
}

static void answer_list(struct command *command)
{
    struct call *call = call_of(command);
    const struct settle_call *self = settle_call_of(call);
    bool lacks_topic = command->error.code == ERROR_TOPIC_NOT_FOUND;
    if (!lacks_topic && call_answer_failure(call))
        return;

    struct buffer *out = &call->request->answer;
    buffer_append(out, SLICE("{\"results\":["));
    const struct settlement *item = command->settle.items;
    for (size_t i = 0; i < self->handle_count; i++) {
        if (i > 0)
            buffer_append_byte(out, ',');
        if (self->is_malformed[i])
            append_result(out, &malformed_handle);
        else if (lacks_topic)
            append_result(out, &command->error);
        else
            append_result(out, (item++)->settled ? NULL : &lease_gone);
    }
    buffer_append(out, SLICE("]}"));
    call_answer_json(call, HTTP_STATUS_OK);
}

static bool read_handle(void *context, size_t index, struct json_scanner *scanner,
                        struct error *error)
{
    struct settle_call *self = context;
    struct json_span handle;
    if (index == COMMAND_MAX_ITEMS)
        return error_set(error, ERROR_INVALID, "too many receipt handles: send at most %d at once",
                         COMMAND_MAX_ITEMS);
    if (!json_scan_value(scanner, &handle))
        return true;
    if (handle.kind != JSON_KIND_STRING && handle.kind != JSON_KIND_NULL)
        return error_set(error, ERROR_INVALID_JSON,
                         "invalid json: receipt_handles[%zu] must be a string", index);

    if (index == 0)
        g_array_set_size(self->items, 0);
    struct settlement item = self->single;
    self->is_malformed[index] =
        handle.kind == JSON_KIND_NULL ||
        !receipt_parse(json_body_string(&self->call.request->body, handle), &item.receipt);
    if (!self->is_malformed[index])
        g_array_append_val(self->items, item);
    return true;
}

static bool read_handles(struct settle_call *self, struct error *error)
{
    struct slice body = buffer_slice(&self->call.request->body);
    struct json_list_reader reader = {SLICE("receipt_handles"), self, read_handle};
    self->items = g_array_new(FALSE, FALSE, sizeof(struct settlement));
    self->is_malformed = g_new(bool, COMMAND_MAX_ITEMS);
    if (body.size > 0 && !json_body_read_list(body, &reader, &self->handle_count, error))
        return false;
    return self->handle_count > 0 ||
           error_set(error, ERROR_INVALID,
                     "receipt_handle required: put one in the query, or send the body "
                     "{\"receipt_handles\":[...]}");
}

/* The answer can be far larger than the body, and cannot be refused once the work is done. */
static bool take_answer_memory(struct settle_call *self, struct error *error)
{
    size_t longest_bytes = MAX(strlen(lease_gone.message), strlen(malformed_handle.message));
    return http_take_memory(self->call.request,
                            self->handle_count * (RESULT_FRAME_BYTES + longest_bytes), error);
}

static void run(struct call *call)
{
    struct settle_call *self = settle_call_of(call);
    struct error error;
    if (!self->is_list) {
        call->command.settle = (struct settle){.items = &self->single, .count = 1};
        call_submit(call, COMMAND_SETTLE, answer_single);
    } else if (read_handles(self, &error) && take_answer_memory(self, &error)) {
        call->command.settle.items = (void *)self->items->data;
        call->command.settle.count = self->items->len;
        call_submit(call, COMMAND_SETTLE, answer_list);
    } else {
        call_fail(call, &error);
    }
}

static void finish(struct call *call, bool sent)
{
    (void)sent;
    struct settle_call *self = settle_call_of(call);
    g_clear_pointer(&self->items, g_array_unref);
    g_free(self->is_malformed);
}

const struct operation settle_operation = {
    .call_bytes = sizeof(struct settle_call),
    .max_body_bytes = MAX_BODY_BYTES,
    .prepare = prepare,
    .run = run,
    .finish = finish,
};
