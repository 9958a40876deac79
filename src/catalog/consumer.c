#include "catalog/consumer.h"

#include "catalog/topic.h"
#include "queue/key_filter.h"

#include <glib.h>
#include <inttypes.h>

bool catalog_check_filter(const char *filter, struct error *error)
{
    if (filter == NULL)
        return true;
    if (!g_utf8_validate(filter, -1, NULL))
        return error_set(error, ERROR_INVALID, "filter must be UTF-8 text");
    return key_filter_check(slice_of_string(filter), error);
}

static bool check_override(enum topic_setting setting, uint64_t value, struct error *error)
{
    const struct topic_rule *rule = &topic_rules[setting];
    return value == 0 || (value >= rule->min && value <= rule->max) ||
           error_set(error, ERROR_INVALID,
                     "%s must be from %" PRIu64 " to %" PRIu64 ", or 0 to use the topic's",
                     rule->name, rule->min, rule->max);
}

bool consumer_check_settings(const struct consumer_settings *settings, uint32_t which,
                             struct error *error)
{
    if ((which & CONSUMER_FIELD_START) != 0 && settings->start.kind == START_AT_TIME &&
        settings->start.time_ms > CONSUMER_MAX_START_MS)
        return error_set(error, ERROR_INVALID,
                         "start must be a Unix time in milliseconds, from 0 to %" PRIu64,
                         CONSUMER_MAX_START_MS);
    if ((which & CONSUMER_FIELD_INACTIVE) != 0 && settings->inactive_ms > CONSUMER_MAX_INACTIVE_MS)
        return error_set(error, ERROR_INVALID,
                         "inactive_ms must be from 1 to %" PRIu64 ", or 0 for the default",
                         CONSUMER_MAX_INACTIVE_MS);
    return ((which & CONSUMER_FIELD_FILTER) == 0 ||
            catalog_check_filter(settings->filter, error)) &&
           ((which & CONSUMER_FIELD_VISIBILITY_TIMEOUT) == 0 ||
            check_override(TOPIC_VISIBILITY_TIMEOUT_MS, settings->visibility_timeout_ms, error)) &&
           ((which & CONSUMER_FIELD_MAX_IN_FLIGHT) == 0 ||
            check_override(TOPIC_MAX_IN_FLIGHT, settings->max_in_flight, error));
}

struct catalog_consumer catalog_consumer_resolve(const struct catalog_consumer *consumer,
                                                 const struct catalog_topic *topic)
{
    struct catalog_consumer copy = *consumer;
    if (consumer->id == DEFAULT_CONSUMER_ID)
        copy.retry = topic->retry;
    if (!consumer->has_own_backoff)
        copy.retry.policy.backoff = topic->retry.policy.backoff;
    if (copy.settings.visibility_timeout_ms == 0)
        copy.settings.visibility_timeout_ms = topic->settings.values[TOPIC_VISIBILITY_TIMEOUT_MS];
    if (copy.settings.max_in_flight == 0)
        copy.settings.max_in_flight = topic->settings.values[TOPIC_MAX_IN_FLIGHT];

    copy.name = g_strdup(copy.name);
    copy.settings.filter = g_strdup(copy.settings.filter);
    copy.retry.dead_letter_topic = g_strdup(copy.retry.dead_letter_topic);
    return copy;
}

void catalog_consumer_clear(struct catalog_consumer *consumer)
{
    g_free(consumer->name);
    g_free(consumer->settings.filter);
    g_free(consumer->retry.dead_letter_topic);
    *consumer = (struct catalog_consumer){0};
}
