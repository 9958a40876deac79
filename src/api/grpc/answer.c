/* A call's replies and its end. Three things end separately: the client is sent a status, the
 * method ends its call, and the exchange is freed once neither the method nor the pool has it. */
#include "api/grpc/exchange.h"

#include "base/wire.h"

#include <inttypes.h>

#define ZLIB_CONST
#include <zlib.h>

/* A smaller reply is not worth compressing. Nor is it refused for want of memory, so that whatever
 * has taken effect is told. */
#define SMALL_REPLY_BYTES KIB

enum {
    GZIP_WINDOW_BITS = MAX_WBITS + 16, /* the 16 asks zlib for the gzip wrapper */
    GZIP_MEMORY_LEVEL = 8,
};

void grpc_count_memory(struct grpc_exchange *exchange)
{
    http2_set_memory(exchange->request, exchange->arena.bytes + exchange->unpacked.size);
}

void *grpc_allocate(struct grpc_call *call, size_t count, size_t size)
{
    size_t bytes = 0;
    bool fits = g_size_checked_mul(&bytes, count, size);
    void *memory = grpc_arena_take(&call->exchange->arena, bytes, SIZE_MAX / 2);
    ASSERT(fits && memory != NULL);
    grpc_count_memory(call->exchange);
    return memset(memory, 0, bytes);
}

static void on_command_done(struct command *command)
{
    struct grpc_exchange *exchange = grpc_call_of(command)->exchange;
    void (*done)(struct command * command) = exchange->command_done;
    exchange->command_done = NULL;
    done(command);
}

void grpc_submit(struct grpc_call *call, enum command_kind kind,
                 void (*done)(struct command *command))
{
    call->exchange->command_done = done;
    call->command.kind = kind;
    call->command.caller = call->caller;
    call->command.done = on_command_done;
    broker_submit(call->node->broker, &call->command);
}

/* Ending */

static void add_head(struct grpc_exchange *exchange, const char *http_status)
{
    if (exchange->has_sent_head)
        return;
    exchange->has_sent_head = true;
    http2_add_field(exchange->request, ":status", slice_of_string(http_status));
    http2_add_field(exchange->request, "content-type", SLICE("application/grpc"));
    http2_add_field(exchange->request, "grpc-accept-encoding", SLICE("identity,gzip"));
    if (exchange->uses_gzip)
        http2_add_field(exchange->request, "grpc-encoding", SLICE("gzip"));
}

/* With no reply before it, this makes the one frame that the protocol calls Trailers-Only. */
static void send_status(struct grpc_exchange *exchange, enum grpc_status status,
                        const char *message)
{
    if (exchange->has_status)
        return;
    exchange->has_status = true;
    struct runtime *runtime = exchange->server->node.runtime;
    timer_stop(runtime, &exchange->deadline);
    link_remove(&exchange->in_streams);
    exchange->route->ends[status]++;
    histogram_record(&exchange->route->latency, runtime_steady_us(runtime) - exchange->started_us);

    struct buffer text = {0};
    buffer_append_decimal(&text, status);
    add_head(exchange, "200");
    http2_add_field(exchange->request, "grpc-status", buffer_slice(&text));
    text.size = 0;
    grpc_append_message(&text, slice_of_string(message));
    if (text.size > 0)
        http2_add_field(exchange->request, "grpc-message", buffer_slice(&text));
    buffer_free(&text);
    http2_finish(exchange->request);
}

static void end_call(struct grpc_exchange *exchange, bool is_sent)
{
    struct grpc_call *call = g_steal_pointer(&exchange->call);
    ASSERT(exchange->command_done == NULL);
    if (call == NULL)
        return;
    if (exchange->has_run && exchange->route->method->finish != NULL)
        exchange->route->method->finish(call, is_sent);
    command_clear(&call->command);
    g_free(call);
    grpc_arena_free(&exchange->arena);
}

static void free_exchange(struct grpc_exchange *exchange)
{
    end_call(exchange, false);
    auth_request_cancel(&exchange->login);
    buffer_free(&exchange->unpacked);
    http2_release(exchange->request);
    g_free(exchange);
}

static void cancel_call(struct grpc_call *call, const struct grpc_method *method)
{
    if (call->is_cancelled)
        return;
    call->is_cancelled = true;
    if (call->exchange->command_done != NULL)
        broker_cancel(call->node->broker, &call->command);
    if (method->cancel != NULL)
        method->cancel(call);
}

void grpc_abort(struct grpc_exchange *exchange, enum grpc_status status, const char *message)
{
    send_status(exchange, status, message);
    if (exchange->is_in_pool)
        return;
    if (exchange->has_run && exchange->route->method->shape != GRPC_STREAMS_BOTH_WAYS)
        cancel_call(exchange->call, exchange->route->method);
    else
        free_exchange(exchange);
}

void grpc_abort_for(struct grpc_exchange *exchange, const struct error *error)
{
    grpc_abort(exchange, grpc_status_of_error(error->code), error->message);
}

void grpc_turn_away(struct grpc_exchange *exchange, const char *http_status, const char *message)
{
    add_head(exchange, http_status);
    grpc_abort(exchange, GRPC_INVALID_ARGUMENT, message);
}

void grpc_fail(struct grpc_call *call, const struct error *error)
{
    struct grpc_exchange *exchange = call->exchange;
    enum grpc_status status = grpc_status_of_error(error->code);
    if (status == GRPC_INTERNAL)
        log_write(call->node->runtime->logger, LOG_ERROR, "%s failed: %s", exchange->route->path,
                  error->message);
    send_status(exchange, status, error->message);
    free_exchange(exchange);
}

bool grpc_answer_failure(struct grpc_call *call)
{
    if (call->command.error.code == ERROR_NONE)
        return false;
    grpc_fail(call, &call->command.error);
    return true;
}

void grpc_enter_pool(struct grpc_exchange *exchange, void (*work)(struct job *job),
                     void (*done)(struct job *job))
{
    exchange->is_in_pool = true;
    exchange->job = (struct job){work, done};
    runtime_submit(exchange->server->node.runtime, &exchange->job, LANE_POOL);
}

bool grpc_leave_pool(struct grpc_exchange *exchange)
{
    exchange->is_in_pool = false;
    if (!exchange->has_status)
        return true;
    free_exchange(exchange);
    return false;
}

/* Replies */

static void write_prefix(struct buffer *framed, bool is_compressed)
{
    framed->data[0] = (char)is_compressed;
    wire_store_u32(framed->data + 1,
                   GUINT32_SWAP_LE_BE((uint32_t)(framed->size - GRPC_PREFIX_BYTES)));
}

/* Leaves the reply as it is unless gzip makes it smaller. */
static void compress_reply(struct buffer *framed)
{
    struct buffer packed = {0};
    uInt size = (uInt)(framed->size - GRPC_PREFIX_BYTES);
    z_stream stream = {
        .next_in = (const Bytef *)framed->data + GRPC_PREFIX_BYTES,
        .avail_in = size,
        .next_out = (Bytef *)buffer_extend(&packed, framed->size) + GRPC_PREFIX_BYTES,
        .avail_out = size,
    };
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) == Z_OK &&
        deflate(&stream, Z_FINISH) == Z_STREAM_END) {
        packed.size -= stream.avail_out;
        write_prefix(&packed, true);
        buffer_free(framed);
        buffer_append(framed, buffer_slice(&packed));
    }
    deflateEnd(&stream);
    buffer_free(&packed);
}

static bool check_reply_size(struct grpc_exchange *exchange, size_t size, struct error *error)
{
    uint64_t max_bytes = exchange->server->node.max_reply_bytes;
    if (size > max_bytes)
        return error_set(error, ERROR_TOO_LARGE,
                         "the reply would be %zu bytes, and grpc.max_reply_bytes is %" PRIu64, size,
                         max_bytes);
    return size < SMALL_REPLY_BYTES || http2_has_memory(exchange->request, size, error);
}

/* Puts the reply in `unpacked`. False if the client has been sent a status in its place. */
static bool encode_reply(struct grpc_exchange *exchange, const ProtobufCMessage *reply)
{
    size_t size = protobuf_c_message_get_packed_size(reply);
    struct error error;
    if (!http2_can_answer(exchange->request))
        send_status(exchange, GRPC_CANCELLED, "");
    else if (!check_reply_size(exchange, size, &error))
        send_status(exchange, grpc_status_of_error(error.code), error.message);
    if (exchange->has_status)
        return false;
    char *room = buffer_extend(&exchange->unpacked, GRPC_PREFIX_BYTES + size);
    protobuf_c_message_pack(reply, (uint8_t *)room + GRPC_PREFIX_BYTES);
    write_prefix(&exchange->unpacked, false);
    return true;
}

static void send_encoded(struct grpc_exchange *exchange)
{
    add_head(exchange, "200");
    http2_send(exchange->request, &exchange->unpacked);
    grpc_count_memory(exchange);
}

static void compress_and_send(struct grpc_exchange *exchange)
{
    if (exchange->uses_gzip && exchange->unpacked.size >= SMALL_REPLY_BYTES)
        compress_reply(&exchange->unpacked);
    send_encoded(exchange);
}

void grpc_send(struct grpc_call *call, const ProtobufCMessage *reply)
{
    if (encode_reply(call->exchange, reply))
        compress_and_send(call->exchange);
}

static void compress_in_pool(struct job *job)
{
    compress_reply(&CONTAINER_OF(job, struct grpc_exchange, job)->unpacked);
}

static void on_compressed(struct job *job)
{
    struct grpc_exchange *exchange = CONTAINER_OF(job, struct grpc_exchange, job);
    if (!grpc_leave_pool(exchange))
        return;
    send_encoded(exchange);
    send_status(exchange, GRPC_OK, "");
    free_exchange(exchange);
}

void grpc_reply(struct grpc_call *call, const ProtobufCMessage *reply)
{
    struct grpc_exchange *exchange = call->exchange;
    bool is_encoded = encode_reply(exchange, reply);
    end_call(exchange, is_encoded);
    if (is_encoded && exchange->uses_gzip && exchange->unpacked.size > GRPC_INLINE_GZIP_BYTES) {
        grpc_count_memory(exchange);
        grpc_enter_pool(exchange, compress_in_pool, on_compressed);
        return;
    }
    if (is_encoded)
        compress_and_send(exchange);
    send_status(exchange, GRPC_OK, "");
    free_exchange(exchange);
}
