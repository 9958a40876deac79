/* Which parcels a child may get and must get, and when. */
#include "ledger.h"

#include <inttypes.h>

/* When the parcel was known to stand in its topic's log, or NEVER. */
static uint64_t logged_at(const struct ledger *ledger, const struct parcel *parcel)
{
    if (parcel->is_stored && !parcel_may_be_delayed(ledger, parcel))
        return parcel->shipment->stored_at;
    return parcel->original != NULL ? parcel->original->seen.tick : NEVER;
}

static bool may_copy(const struct ledger *ledger, const struct ledger_link *link,
                     const struct parcel *parcel)
{
    return link->parent == parcel->home && has_key(link->keys, parcel->key) &&
           parcel->shipment->sent.tick < link->detached_since &&
           (link->from_earliest || logged_at(ledger, parcel) > link->asked_at);
}

bool ledger_link_owes(const struct ledger *ledger, const struct ledger_link *link,
                      const struct parcel *parcel)
{
    const struct ledger_topic *parent = link->parent;
    bool was_held = topic_value(parent, TOPIC_RETENTION_POLICY) == RETENTION_AGE &&
                    !parcel_may_be_dropped(ledger, parcel, parent);
    return !link->is_detached && parent == parcel->home && has_key(link->keys, parcel->key) &&
           (link->attached_at < parcel->shipment->sent.tick || (link->from_earliest && was_held)) &&
           !parcel_may_be_purged(parcel, parent) &&
           !parcel_may_have_expired(ledger, parcel, parent);
}

static uint64_t committed_ms(const struct ledger *ledger, const struct parcel *parcel)
{
    return parcel->original != NULL ? parcel->original->time_ms : parcel_due(ledger, parcel).low_ms;
}

static bool is_timely(const struct ledger *ledger, const struct ledger_link *link,
                      const struct entry *copy)
{
    const struct parcel *parcel = copy->parcel;
    struct span life = ledger_wall_between(ledger, parcel->shipment->sent, copy->seen);
    uint64_t own_delay_ms = topic_value(copy->topic, TOPIC_DELAY_MS);
    uint64_t due_ms = committed_ms(ledger, parcel) + link->delay_ms + 1;
    if (link->delay_ms > 0 && (life.high_ms < due_ms || copy->time_ms < due_ms))
        return false;
    if (own_delay_ms > 0 && life.high_ms <= life.low_ms + link->delay_ms + own_delay_ms)
        return false;
    if (parcel->ttl_ms == 0)
        return (copy->expires_ms != 0) == (topic_value(copy->topic, TOPIC_TTL_MS) > 0);
    if (parcel->original == NULL)
        return copy->expires_ms != 0;
    uint64_t expires_ms = parcel->original->expires_ms + link->delay_ms + own_delay_ms;
    bool may_have_queued = topic_value(copy->topic, TOPIC_ORDERED) && copy->seen.wall_steps > 0;
    return expires_ms <= copy->expires_ms &&
           (copy->expires_ms <= expires_ms + 2 || may_have_queued);
}

static void check_partition(const struct entry *copy)
{
    const struct parcel *parcel = copy->parcel;
    const struct ledger_topic *child = copy->topic;
    if (parcel->original != NULL && child->partitions_since == FROM_THE_START &&
        parcel->home->partitions_since == FROM_THE_START &&
        topic_value(child, TOPIC_PARTITIONS) == topic_value(parcel->home, TOPIC_PARTITIONS) &&
        (!topic_value(child, TOPIC_ORDERED) || parcel->key == NO_KEY))
        CHECK(copy->partition == parcel->original->partition,
              "the copy of parcel %u has changed its partition", parcel->number);
}

static void count_copy(const struct ledger *ledger, const struct ledger_link *link,
                       const struct entry *copy)
{
    const struct parcel *parcel = copy->parcel;
    sim_count(ledger->sim, link->delay_ms > 0 ? TALLY_DELAYED_COPY : TALLY_COPY);
    if (link->keys != ledger_filters[0].keys)
        sim_count(ledger->sim, TALLY_FILTERED_COPY);
    if (logged_at(ledger, parcel) < link->asked_at)
        sim_count(ledger->sim, TALLY_MIRRORED_COPY);
    if (link != copy->topic->links->pdata[0])
        sim_count(ledger->sim, TALLY_REATTACHED_COPY);
    if (link->attached_at < parcel->home->partitions_since)
        sim_count(ledger->sim, TALLY_COPY_AFTER_GROWTH);
}

/* More is known once the original has been seen, so this is worth running again. */
void ledger_check_copy(const struct ledger *ledger, const struct entry *copy)
{
    const struct parcel *parcel = copy->parcel;
    uint32_t copies = 0;
    FOR_EACH (const struct entry, entry, parcel->entries)
        copies += entry->topic == copy->topic && entry->kind == ENTRY_COPY;

    uint32_t links = 0;
    const struct ledger_link *timely = NULL;
    FOR_EACH (const struct ledger_link, link, copy->topic->links) {
        if (!may_copy(ledger, link, parcel))
            continue;
        links++;
        if (is_timely(ledger, link, copy))
            timely = link;
    }
    CHECK(copies <= links, "%s has %u copies of parcel %u, and may have %u", copy->topic->name,
          copies, parcel->number, links);
    CHECK(timely != NULL, "the copy of parcel %u in %s is early, or has the wrong time to live",
          parcel->number, copy->topic->name);
    check_partition(copy);
    if (copy->seen.tick == ledger->tick)
        count_copy(ledger, timely, copy);
}

static uint64_t count_surely_uncopied(const struct ledger *ledger, const struct ledger_call *call,
                                      const struct ledger_link *link)
{
    uint64_t count = 0;
    FOR_EACH (const struct parcel, parcel, link->parent->parcels) {
        count += link->delay_ms > 0 && binds(logged_at(ledger, parcel), call) &&
                 ledger_link_owes(ledger, link, parcel) &&
                 ledger_wall_since(ledger, parcel->shipment->sent).high_ms <
                     committed_ms(ledger, parcel) + link->delay_ms;
    }
    return count;
}

static uint64_t count_perhaps_uncopied(const struct ledger_call *call,
                                       const struct ledger_topic *child)
{
    uint64_t count = 0;
    const struct describe *describe = &call->command->describe;
    for (uint64_t i = 0; i < describe->topic.settings.values[TOPIC_PARTITIONS]; i++)
        count += describe->partitions[i].next_offset;
    FOR_EACH (const struct entry, entry, child->entries) {
        count -= child->links->len == 1 && entry->parcel != NULL && entry->kind == ENTRY_COPY &&
                 binds(entry->seen.tick, call);
    }
    return count;
}

void ledger_check_lag(const struct ledger *ledger, const struct ledger_call *call)
{
    const GArray *reports = call->command->describe.children;
    for (guint i = 0; reports != NULL && i < reports->len; i++) {
        const struct child_report *report = &g_array_index(reports, struct child_report, i);
        const struct ledger_topic *child = ledger_find_topic(ledger, slice_of_string(report->name));
        CHECK(child != NULL && child->links->len > 0, "%s was never a child", report->name);
        const struct ledger_link *link = ledger_live_link(child);
        if (link == NULL || !binds(link->attached_since, call))
            continue;
        uint64_t fewest = count_surely_uncopied(ledger, call, link);
        uint64_t most = count_perhaps_uncopied(call, child);
        CHECK(fewest <= report->lag_messages && report->lag_messages <= most,
              "%s lags by %" PRIu64 ", not %" PRIu64 " to %" PRIu64, child->name,
              report->lag_messages, fewest, most);
        if (fewest > 0)
            sim_count(ledger->sim, TALLY_LAG);
    }
}
