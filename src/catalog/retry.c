#include "catalog/retry.h"

#include "catalog/topic.h"

#include <inttypes.h>

static bool check_backoff(const struct backoff *backoff, struct error *error)
{
    if (backoff->count > BACKOFF_MAX_STEPS)
        return error_set(error, ERROR_INVALID,
                         "backoff_ms may list %d waits: give fewer, as the last one repeats",
                         BACKOFF_MAX_STEPS);
    for (uint32_t i = 0; i < backoff->count; i++) {
        if (backoff->waits_ms[i] > BACKOFF_MAX_WAIT_MS)
            return error_set(error, ERROR_INVALID,
                             "each wait in backoff_ms must be from 0 to %" PRIu64,
                             BACKOFF_MAX_WAIT_MS);
    }
    return true;
}

bool retry_check_settings(const struct retry_settings *settings, uint32_t which,
                          struct error *error)
{
    if ((which & RETRY_BACKOFF) != 0 && !check_backoff(&settings->policy.backoff, error))
        return false;
    if ((which & RETRY_MAX_DELIVERIES) != 0 &&
        settings->policy.max_deliveries > RETRY_MOST_DELIVERIES)
        return error_set(error, ERROR_INVALID,
                         "max_deliveries must be from 1 to %d, or 0 to have no limit",
                         RETRY_MOST_DELIVERIES);

    const char *name = settings->dead_letter_topic;
    return (which & RETRY_DEAD_LETTER_TOPIC) == 0 || name == NULL || name[0] == '\0' ||
           catalog_check_name(slice_of_string(name), "dead_letter_topic", error);
}
