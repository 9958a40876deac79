/* queue_lists.c: ListQueues and ListDeadLetterSourceQueues. */
#include "api/sqs/actions.h"
#include "api/sqs/names.h"
#include "api/sqs/policies.h"
#include "base/split.h"

/* A token is this, and then the last name on its page. */
#define TOKEN_PREFIX "after-"

enum {
    MAX_PAGE_QUEUES = 1000,
};

struct listing {
    struct slice prefix;
    const char *dead_letter_queue; /* if it is of that one's sources */

    struct slice after;
    uint64_t max_results; /* 0 if none was given, and then no token is */
};

static bool read_page(const struct sqs_call *call, struct listing *listing, struct sqs_fault *fault)
{
    struct error error;
    if (!sqs_read_number(call->input, "MaxResults", 1, MAX_PAGE_QUEUES, &listing->max_results,
                         fault) ||
        !sqs_read_text(call->input, "NextToken", &listing->after, fault))
        return false;
    return listing->after.size == 0 ||
           (slice_take_prefix(&listing->after, SLICE(TOKEN_PREFIX)) &&
            topic_check_name(listing->after, &error)) ||
           sqs_fault_set(fault, SQS_INVALID_PARAMETER_VALUE,
                         "NextToken is not one that an earlier page gave.");
}

static bool is_listed(const struct sqs_call *call, const struct listing *listing,
                      const struct catalog_topic *topic)
{
    struct slice name = slice_of_string(topic->name);
    struct slice rest = name;
    struct error error;
    bool belongs =
        listing->dead_letter_queue != NULL
            ? g_strcmp0(sqs_policy_redrive_target(topic), listing->dead_letter_queue) == 0
            : topic_has_sqs_rules(topic) && slice_take_prefix(&rest, listing->prefix);
    return belongs && !topic->is_system &&
           access_check(sqs_call_catalog(call), call->caller, ACCESS_READ, name, SLICE(""), &error);
}

static const struct catalog_topic *next_listed(const struct sqs_call *call,
                                               const struct listing *listing, struct slice after)
{
    const struct catalog *catalog = sqs_call_catalog(call);
    const struct catalog_topic *topic = catalog_next(catalog, after);
    while (topic != NULL && !is_listed(call, listing, topic))
        topic = catalog_next(catalog, slice_of_string(topic->name));
    return topic;
}

/* Writes the items of a list, and moves the listing past them. True if there are more. */
static bool write_urls(struct sqs_call *call, struct listing *listing)
{
    uint64_t room = listing->max_results > 0 ? listing->max_results : MAX_PAGE_QUEUES;
    struct buffer url = {0};
    const struct catalog_topic *queue;
    while ((queue = next_listed(call, listing, listing->after)) != NULL && room-- > 0) {
        listing->after = slice_of_string(queue->name);
        url.size = 0;
        sqs_append_queue_url(&url, call, listing->after);
        sqs_write_item(&call->output, buffer_slice(&url));
    }
    buffer_free(&url);
    return queue != NULL;
}

static void answer_page(struct sqs_call *call, const struct listing *listing, bool has_more)
{
    if (has_more && listing->max_results > 0) {
        g_autofree char *token = g_strdup_printf(TOKEN_PREFIX "%.*s", SLICE_FORMAT(listing->after));
        sqs_write_text(&call->output, "NextToken", slice_of_string(token));
    }
    sqs_call_answer(call);
}

static void run_list_queues(struct sqs_call *call)
{
    struct sqs_fault fault;
    struct listing listing = {0};
    if (!sqs_read_text(call->input, "QueueNamePrefix", &listing.prefix, &fault) ||
        !read_page(call, &listing, &fault)) {
        sqs_call_fail(call, &fault);
        return;
    }
    sqs_begin_list(&call->output, "QueueUrls", "QueueUrl");
    bool has_more = write_urls(call, &listing);
    sqs_end(&call->output);
    answer_page(call, &listing, has_more);
}

static void run_list_sources(struct sqs_call *call)
{
    struct sqs_fault fault;
    struct listing listing = {0};
    const struct catalog_topic *queue = sqs_call_find_queue(call, &fault);
    if (queue == NULL || !read_page(call, &listing, &fault)) {
        sqs_call_fail(call, &fault);
        return;
    }
    listing.dead_letter_queue = queue->name;
    sqs_begin_list(&call->output, "queueUrls", "QueueUrl");
    bool has_more = write_urls(call, &listing);
    sqs_end_even_if_empty(&call->output);
    answer_page(call, &listing, has_more);
}

const struct sqs_operation sqs_list_queues = {.run = run_list_queues};
const struct sqs_operation sqs_list_dead_letter_source_queues = {.run = run_list_sources};
