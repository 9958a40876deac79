#include "cli/publisher.h"

#include "cli/admin.h"
#include "cli/failure.h"
#include "cli/format.h"
#include "cli/print.h"

#include <glib.h>
#include <inttypes.h>

/* A batch is sent once it holds this much, so it is never larger than this and one message. */
#define FULL_BATCH_BYTES MIB

#define SECOND_NS (1000 * MILLISECOND_NS)

/* How far a paced publisher catches up after a delay. More would make a burst of every pause. */
#define MAX_CATCH_UP_NS (20 * MILLISECOND_NS)

bool publisher_check_topic(struct publisher *publisher, struct error *error)
{
    return client_send(publisher->client, (struct request){.topic = publisher->topic}, NULL, error);
}

/* The server names a bad message by its place in the batch, which means nothing to the user. */
static void name_culprit(const struct publisher *publisher, size_t count, struct error *error)
{
    if (!g_str_has_prefix(error->message, "message "))
        return;
    char *end = NULL;
    uint64_t index = g_ascii_strtoull(error->message + strlen("message "), &end, 10);
    if (!g_str_has_prefix(end, ": ") || index >= count)
        return;
    memmove(error->message, end + 2, strlen(end + 2) + 1);
    if (publisher->batch_lines[index] > 0)
        error_prefix(error, "line %" PRIu64, publisher->batch_lines[index]);
}

static bool store(struct publisher *publisher, struct request request, size_t count,
                  struct error *error)
{
    json_auto_t *answer = client_exchange(publisher->client, request, NULL, error);
    publisher->duplicates += json_array_size(json_object_get(answer, "duplicates"));
    return answer != NULL &&
           (admin_number(answer, "accepted") == count || client_refuse_answer(error));
}

bool publisher_flush(struct publisher *publisher, struct error *error)
{
    size_t count = publisher->batch.count;
    if (count == 0)
        return true;
    struct request request = {
        .method = "POST",
        .topic = publisher->topic,
        .path = "/produce/batch",
        .body = outgoing_finish(&publisher->batch),
    };
    struct error failure = {0};
    if (!store(publisher, request, count, &failure)) {
        *error = failure;
        if (error->code == ERROR_OUTCOME_UNKNOWN || error->code == ERROR_CANCELLED)
            publisher->in_doubt = count;
        name_culprit(publisher, count, error);
        return false;
    }
    publisher->stored += count;
    publisher->stored_bytes += publisher->batch_bytes;
    publisher->batch_bytes = 0;
    publisher->last_stored_line = publisher->batch_lines[count - 1];
    if (publisher->shows_progress)
        print_progress("Published %s (%s)", format_quantity(publisher->stored, "message").text,
                       format_size(publisher->stored_bytes).text);
    return true;
}

static bool flush_and_wait(struct publisher *publisher, int64_t until_ns, struct error *error)
{
    if (!publisher_flush(publisher, error))
        return false;
    int64_t left_ns = MAX(until_ns - g_get_monotonic_time() * 1000, 0);
    return !stop_wait(publisher->stop,
                      (uint64_t)((left_ns + MILLISECOND_NS - 1) / MILLISECOND_NS)) ||
           error_set(error, ERROR_CANCELLED, "interrupted");
}

static bool keep_pace(struct publisher *publisher, struct error *error)
{
    int64_t now_ns = g_get_monotonic_time() * 1000;
    int64_t due_ns = publisher->next_due_ns == 0
                         ? now_ns
                         : MAX(publisher->next_due_ns, now_ns - MAX_CATCH_UP_NS);
    publisher->next_due_ns = due_ns + SECOND_NS / (int64_t)publisher->rate;
    return due_ns <= now_ns || flush_and_wait(publisher, due_ns, error);
}

bool publisher_add(struct publisher *publisher, struct slice payload, uint64_t line,
                   struct error *error)
{
    bool is_full = publisher->batch.count == CLIENT_MAX_BATCH ||
                   publisher->batch.body.size >= FULL_BATCH_BYTES;
    if (is_full && !flush_and_wait(publisher, 0, error))
        return false;
    if (publisher->rate > 0 && !keep_pace(publisher, error))
        return false;
    publisher->batch_lines[publisher->batch.count] = line;
    publisher->batch_bytes += payload.size;
    outgoing_add(&publisher->batch, payload, &publisher->envelope);
    return true;
}

void publisher_finish(struct publisher *publisher)
{
    outgoing_free(&publisher->batch);
    if (publisher->shows_progress)
        print_progress_clear();
}

bool publisher_advise(const struct publisher *publisher, struct error *error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "Stored %s", format_quantity(publisher->stored, "message").text);
    if (publisher->last_stored_line > 0)
        g_string_append_printf(text, ", up to line %" PRIu64, publisher->last_stored_line);
    if (publisher->in_doubt > 0)
        g_string_append_printf(text, "; %s more may or may not be stored",
                               format_count(publisher->in_doubt).text);
    /* This line matters most, so it gets its room whatever came before. */
    error->message[sizeof error->message - text->len - 3] = '\0';
    bool goes_without_saying =
        error->code == ERROR_TOPIC_NOT_FOUND || error->code == ERROR_UNAVAILABLE;
    if (publisher->stored > 0 || !goes_without_saying)
        failure_advise(error, "%s.", text->str);
    return false;
}
