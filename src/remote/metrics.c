/* Each node reports on the partitions that it serves. */
#include "base/prometheus.h"
#include "remote/parts.h"

enum link_figure {
    LINK_LAG_MESSAGES,
    LINK_LAG,
    LINK_HEADROOM,
    LINK_SENT,
    LINK_SKIPPED,
    LINK_FIGURE_COUNT,
};

enum remote_figure {
    REMOTE_READABLE,
    REMOTE_VERSION,
    REMOTE_AGE,
    REMOTE_FAILURES,
    REMOTE_REFUSALS,
    REMOTE_FIGURE_COUNT,
};

struct family {
    const char *name;
    enum prometheus_type type;
    const char *help;
};

/* clang-format off */
static const struct family link_families[LINK_FIGURE_COUNT] = {
    [LINK_LAG_MESSAGES] = {"dray_remote_link_lag_messages", PROMETHEUS_GAUGE,
        "Messages that the remote has yet to confirm."},
    [LINK_LAG] = {"dray_remote_link_lag_seconds", PROMETHEUS_GAUGE,
        "The age of the oldest of those."},
    [LINK_HEADROOM] = {"dray_remote_link_retention_headroom_seconds", PROMETHEUS_GAUGE,
        "How long until the parent's retention takes it."},
    [LINK_SENT] = {"dray_remote_link_sent_total", PROMETHEUS_COUNTER,
        "Messages that the remote has confirmed."},
    [LINK_SKIPPED] = {"dray_remote_link_skipped_total", PROMETHEUS_COUNTER,
        "Messages that an admin has had skipped."},
};

static const struct family remote_families[REMOTE_FIGURE_COUNT] = {
    [REMOTE_READABLE] = {"dray_remote_credential_readable", PROMETHEUS_GAUGE,
        "1 if this node can use the password."},
    [REMOTE_VERSION] = {"dray_remote_credential_version", PROMETHEUS_GAUGE,
        "How often the password has been set, as this node knows."},
    [REMOTE_AGE] = {"dray_remote_credential_age_seconds", PROMETHEUS_GAUGE,
        "How long ago it was set."},
    [REMOTE_FAILURES] = {"dray_remote_failures_total", PROMETHEUS_COUNTER,
        "Batches and checks that have failed."},
    [REMOTE_REFUSALS] = {"dray_remote_destination_refused_total", PROMETHEUS_COUNTER,
        "Those of them that the address guard has stopped."},
};
/* clang-format on */

/* NEVER if it has no such figure. */
static uint64_t link_figure(const struct remote_child *child, const struct catalog_topic *parent,
                            enum link_figure figure)
{
    uint64_t lag_messages = 0;
    uint64_t lag_ms = 0;
    FOR_EACH_FEED (feed, child) {
        struct feed_report report;
        if (figure <= LINK_HEADROOM && feed_report(feed, &report)) {
            lag_messages += report.lag_messages;
            lag_ms = MAX(lag_ms, report.lag_ms);
        }
    }
    uint64_t headroom_ms = remotes_headroom_ms(parent, lag_ms);
    const uint64_t figures[LINK_FIGURE_COUNT] = {
        [LINK_LAG_MESSAGES] = lag_messages,
        [LINK_LAG] = lag_ms / SECOND_MS,
        [LINK_HEADROOM] = headroom_ms != NEVER ? headroom_ms / SECOND_MS : NEVER,
        [LINK_SENT] = child->sent_total,
        [LINK_SKIPPED] = child->skipped_total,
    };
    return figures[figure];
}

/* LINK_FIGURE_COUNT stands for the state. */
static void append_links(const struct remotes *remotes, const char *name, enum link_figure figure,
                         struct buffer *out)
{
    const struct catalog *catalog = broker_catalog(remotes->broker);
    FOR_EACH_STUB (stub, catalog) {
        const struct remote_child *child = remotes_find_child(remotes, stub->link.epoch);
        const struct catalog_topic *parent = catalog_find_id(catalog, stub->link.parent_id);
        if (child == NULL || child->feed_count == 0)
            continue;
        struct prometheus_label labels[5] = {
            {"topic", parent->name}, {"child", stub->name}, {"remote", stub->link.remote.remote}};
        uint64_t value = 1;
        if (figure == LINK_FIGURE_COUNT)
            labels[3] =
                (struct prometheus_label){"state", condition_name(remote_child_state(child))};
        else
            value = link_figure(child, parent, figure);
        if (value != NEVER)
            prometheus_count(out, name, labels, value);
    }
}

static void append_remotes(const struct remotes *remotes, enum remote_figure figure,
                           struct buffer *out)
{
    uint64_t now_ms = runtime_wall_ms(remotes->runtime);
    FOR_EACH_REMOTE (remote, broker_catalog(remotes->broker)) {
        const struct target *target = g_hash_table_lookup(remotes->targets, remote->name);
        if (target == NULL)
            continue;
        const uint64_t figures[REMOTE_FIGURE_COUNT] = {
            [REMOTE_READABLE] = target->destination != NULL,
            [REMOTE_VERSION] = remote->credential_version,
            [REMOTE_AGE] = (now_ms - MIN(remote->password_set_at_ms, now_ms)) / SECOND_MS,
            [REMOTE_FAILURES] = target->failures_total,
            [REMOTE_REFUSALS] = target->refusals_total,
        };
        const struct prometheus_label labels[2] = {{"remote", remote->name}};
        prometheus_count(out, remote_families[figure].name, labels, figures[figure]);
    }
}

void remotes_append_metrics(const struct remotes *remotes, struct buffer *out)
{
    if (g_hash_table_size(remotes->targets) == 0)
        return;
    for (enum remote_figure figure = 0; figure < REMOTE_FIGURE_COUNT; figure++) {
        const struct family *family = &remote_families[figure];
        prometheus_family(out, family->name, family->type, family->help);
        append_remotes(remotes, figure, out);
    }
    for (enum link_figure figure = 0; figure < LINK_FIGURE_COUNT; figure++) {
        const struct family *family = &link_families[figure];
        prometheus_family(out, family->name, family->type, family->help);
        append_links(remotes, family->name, figure, out);
    }
    prometheus_family(out, "dray_remote_link_state", PROMETHEUS_GAUGE,
                      "1 for the worst state among the link's partitions on this node.");
    append_links(remotes, "dray_remote_link_state", LINK_FIGURE_COUNT, out);
    prometheus_gauge(out, "dray_remote_held_bytes", remotes->held_bytes,
                     "Memory for records that wait to be sent to remotes.");
}
