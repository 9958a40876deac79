#include "remote/pace.h"

#include "base/units.h"

static const struct {
    uint32_t count;
    uint64_t window_ms;
    const char *words;
} rules[] = {
    [PACED_REMOTE_WRITE] = {10, MINUTE_MS, "10 changes to remotes a minute"},
    [PACED_LINK_WRITE] = {60, MINUTE_MS, "60 changes to remote children a minute"},
    [PACED_CHECK] = {1, 5 * SECOND_MS, "one check of a remote in 5 s"},
    [PACED_DELETE_CHECK] = {1, 10 * SECOND_MS, "one count of a topic's unsent records in 10 s"},
};

struct deed {
    enum paced kind;
    uint64_t subject;
    uint64_t counts_until_ms;
};

uint64_t pace_admit(struct pace *pace, enum paced kind, uint64_t subject, uint64_t now_ms)
{
    while (pace->recent.head != NULL &&
           ((const struct deed *)pace->recent.head->data)->counts_until_ms <= now_ms)
        g_free(g_queue_pop_head(&pace->recent));

    uint32_t count = 0;
    for (const GList *item = pace->recent.tail; item != NULL; item = item->prev) {
        const struct deed *deed = item->data;
        if (deed->kind == kind && deed->subject == subject && deed->counts_until_ms > now_ms &&
            ++count == rules[kind].count)
            return deed->counts_until_ms - now_ms;
    }
    struct deed deed = {kind, subject, now_ms + rules[kind].window_ms};
    g_queue_push_tail(&pace->recent, g_memdup2(&deed, sizeof deed));
    return 0;
}

const char *pace_describe(enum paced kind)
{
    return rules[kind].words;
}

void pace_clear(struct pace *pace)
{
    g_queue_clear_full(&pace->recent, g_free);
}
