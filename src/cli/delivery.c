#include "cli/delivery.h"

#include "cli/admin.h"
#include "cli/print.h"
#include "queue/retry.h"

const struct flag delivery_flag_visibility = {
    .name = "visibility",
    .kind = FLAG_DURATION,
    .placeholder = "DURATION",
    .help = "How long a worker has to ack a message",
    .field = "visibility_timeout_ms",
};
const struct flag delivery_flag_max_in_flight = {
    .name = "max-in-flight",
    .kind = FLAG_NUMBER,
    .placeholder = "N",
    .help = "The most leases at once in each partition",
    .field = "max_in_flight_per_partition",
};
const struct flag delivery_flag_backoff = {
    .name = "backoff",
    .kind = FLAG_DURATIONS,
    .placeholder = "DURATIONS",
    .help = "Waits before each retry: 1s,10s,5m, none",
    .max = BACKOFF_MAX_WAIT_MS,
    .choices = CHOICES("none"),
    .field = "backoff_ms",
};
const struct flag delivery_flag_max_deliveries = {
    .name = "max-deliveries",
    .kind = FLAG_NUMBER,
    .placeholder = "N",
    .help = "Give up on a message after this many: 5, unlimited",
    .choices = CHOICES("unlimited"),
    .field = "max_deliveries",
};
const struct flag delivery_flag_dead_letter_topic = {
    .name = "dead-letter-topic",
    .kind = FLAG_TEXT,
    .placeholder = "TOPIC",
    .help = "Where it goes then (default TOPIC.dead); '' unsets",
    .suggest = suggest_topics,
    .field = "dead_letter_topic",
};
const struct flag delivery_flag_on_exhausted = {
    .name = "on-exhausted",
    .kind = FLAG_CHOICE,
    .placeholder = "ACTION",
    .help = "What giving up means: dead_letter, drop",
    .choices = CHOICES("dead_letter", "drop"),
    .field = "on_exhausted",
};

static char *backoff_of(const json_t *owner)
{
    g_autoptr(GString) text = g_string_new(NULL);
    size_t index = 0;
    const json_t *wait = NULL;
    json_array_foreach (json_object_get(owner, "backoff_ms"), index, wait)
        g_string_append_printf(text, "%s%s", index > 0 ? "," : "",
                               format_duration((uint64_t)json_integer_value(wait)).text);
    return g_strdup(text->len > 0 ? text->str : "none");
}

void delivery_add_settings(struct table *table, const json_t *owner)
{
    g_autofree char *backoff = backoff_of(owner);
    uint64_t most = admin_number(owner, "max_deliveries");
    bool drops = g_str_equal(admin_text(owner, "on_exhausted"), "drop");
    TABLE_ADD_ROW(table, "Visibility", admin_duration(owner, "visibility_timeout_ms").text);
    TABLE_ADD_ROW(table, "Max in flight", admin_digits(owner, "max_in_flight_per_partition").text);
    TABLE_ADD_ROW(table, "Backoff", backoff);
    TABLE_ADD_ROW(table, "Max deliveries", most > 0 ? format_number(most).text : "unlimited");
    if (drops)
        TABLE_ADD_ROW(table, "On exhausted", "drop");
    admin_add_text_row(table, "Dead letters", owner, "dead_letter_topic");
}

void delivery_add_counts(struct table *table, const json_t *owner)
{
    const json_t *counts = json_object_get(owner, "counts");
    TABLE_ADD_ROW(table, "Ready", admin_count(counts, "ready").text);
    if (admin_number(counts, "ready") > 0)
        TABLE_ADD_ROW(table, "Longest wait",
                      format_age(admin_number(counts, "oldest_ready_age_ms")).text);
    TABLE_ADD_ROW(table, "Leased", admin_count(counts, "leased").text);
    TABLE_ADD_ROW(table, "Delayed", admin_count(counts, "delayed").text);
    TABLE_ADD_ROW(table, "Blocked", admin_count(counts, "blocked").text);
}

uint64_t delivery_unsettled(const json_t *owner)
{
    const json_t *counts = json_object_get(owner, "counts");
    return admin_number(counts, "ready") + admin_number(counts, "leased") +
           admin_number(counts, "delayed") + admin_number(counts, "blocked");
}

void delivery_announce_dead_letters(const json_t *owner)
{
    const char *topic = admin_text(owner, "dead_letter_topic");
    if (topic[0] != '\0')
        print_line("Its dead letters go to \"%s\".", topic);
}
