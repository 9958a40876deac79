#include "cluster/link/joining.h"

#include "cluster/link/dial.h"
#include "cluster/link/state.h"

struct join_request {
    struct connection *connection; /* NULL once the asker has gone */
};

struct question {
    struct links *links;
    struct buffer text;
    uint64_t deadline_ms;
    struct timer timeout; /* once there is a connection */
    struct connection *connection;
    void (*done)(void *context, struct slice answer, const struct error *failure);
    void *context;
};

static void ignore_frame(G_GNUC_UNUSED void *owner, G_GNUC_UNUSED struct framing_frame frame)
{
}

static void on_asker_lost(void *owner, G_GNUC_UNUSED const struct error *cause)
{
    struct join_request *request = owner;
    if (request != NULL)
        request->connection = NULL;
}

/* The owner is the request until it is answered, and then NULL until the asker hangs up. */
static const struct connection_events asked = {.received = ignore_frame, .lost = on_asker_lost};

static void on_question(void *owner, struct framing_frame frame)
{
    struct connection *connection = owner;
    const struct links_options *options = &connection->links->options;
    struct join_request *request = g_new(struct join_request, 1);
    request->connection = connection;
    connection_adopt(connection, &asked, request);
    options->asked_to_join(options->context, request, frame.body);
}

static void ignore_loss(G_GNUC_UNUSED void *owner, G_GNUC_UNUSED const struct error *cause)
{
}

void joining_accept(struct connection *connection)
{
    static const struct connection_events events = {.received = on_question, .lost = ignore_loss};
    connection_adopt(connection, &events, connection);
}

void join_request_answer(struct join_request *request, struct slice answer)
{
    if (request->connection != NULL) {
        connection_adopt(request->connection, &asked, NULL);
        connection_send(request->connection, FRAMING_CONTENT, answer, SLICE(""));
    }
    g_free(request);
}

static void finish(struct question *question, struct slice answer, const struct error *failure)
{
    if (question->connection != NULL)
        connection_close(question->connection);
    timer_stop(question->links->options.runtime, &question->timeout);
    if (!question->links->is_closed)
        question->done(question->context, answer, failure);
    buffer_free(&question->text);
    g_free(question);
}

static void on_answer(void *owner, struct framing_frame frame)
{
    finish(owner, frame.body, NULL);
}

static void on_failure(void *owner, const struct error *cause)
{
    finish(owner, SLICE(""), cause);
}

static void on_timeout(struct timer *timer)
{
    struct error cause;
    error_set(&cause, ERROR_UNAVAILABLE, "it did not answer in time");
    on_failure(CONTAINER_OF(timer, struct question, timeout), &cause);
}

static void on_dialled(void *context, struct connection *connection, const struct error *failure)
{
    static const struct connection_events events = {.received = on_answer, .lost = on_failure};
    struct question *question = context;
    if (connection == NULL) {
        on_failure(question, failure);
        return;
    }
    struct runtime *runtime = question->links->options.runtime;
    uint64_t now_ms = runtime_steady_ms(runtime);
    timer_start(runtime, &question->timeout, MAX(question->deadline_ms, now_ms) - now_ms);
    question->connection = connection;
    connection_adopt(connection, &events, question);
    connection_send(connection, FRAMING_CONTENT, buffer_slice(&question->text), SLICE(""));
}

void links_ask_to_join(
    struct links *links, const char *address, struct slice question, uint64_t timeout_ms,
    void (*done)(void *context, struct slice answer, const struct error *failure), void *context)
{
    struct question *asking = g_new(struct question, 1);
    *asking = (struct question){
        .links = links,
        .deadline_ms = runtime_steady_ms(links->options.runtime) + timeout_ms,
        .timeout.fire = on_timeout,
        .done = done,
        .context = context,
    };
    buffer_append(&asking->text, question);
    struct dial_request request = {
        .address = address,
        .purpose = PURPOSE_JOIN,
        .timeout_ms = timeout_ms,
        .context = asking,
        .done = on_dialled,
    };
    dial_start(links, &request);
}
