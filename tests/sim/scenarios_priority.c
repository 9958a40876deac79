/* Priority queues on one node. The model knows nothing of them, so each story checks its answers.
 */
#include "scenario.h"
#include "sim_priority.h"

#include "broker/priority_metrics.h"

#define QUEUE "pages::news"
#define LONG_MS (5 * MINUTE_MS)

enum {
    BATCH = 40,
};

static struct request *begin(struct world *world, struct command command)
{
    return request_submit(world, "", command);
}

static const struct priority_request *answer_of(struct request *request)
{
    return &request_expect(request)->command.priority;
}

static const struct priority_request *ask(struct world *world, struct command command)
{
    return answer_of(begin(world, command));
}

static const struct error *try_asking(struct world *world, struct command command)
{
    return &request_await(begin(world, command))->command.error;
}

static void add(struct world *world, uint32_t count, uint32_t version)
{
    for (uint32_t first = 0; first < count; first += BATCH)
        ask(world, ranked_add(QUEUE, first, MIN(count - first, (uint32_t)BATCH), version));
}

static void start_with_messages(struct world *world, uint32_t count)
{
    world_start(world);
    add(world, count, 0);
}

static void cycle(struct world *world, uint32_t count)
{
    ranked_expect(ask(world, ranked_pull(QUEUE, count, 0)), 0, count, 0);
    EXPECT(ask(world, ranked_ack(QUEUE, 0, count, 0))->items[0].is_settled);
}

static struct priority_counts counts(struct world *world)
{
    return ask(world, ranked_command(PRIORITY_DESCRIBE, QUEUE))->counts;
}

static struct priority_message get(struct world *world, uint32_t number)
{
    const struct priority_request *answer = ask(world, ranked_get(QUEUE, number));
    EXPECT_EQUAL(answer->delivery_count, 1);
    return answer->deliveries->message;
}

static uint64_t file_bytes(const struct world *world, const char *suffix)
{
    g_autoptr(GPtrArray) paths = sim_names_match(&world->disk.names, SEGMENT_FILES);
    uint64_t bytes = 0;
    FOR_EACH (const char, path, paths) {
        if (g_str_has_suffix(path, suffix))
            bytes += sim_names_find(&world->disk.names, path)->cache.size;
    }
    return bytes;
}

static bool has_metric(const struct world *world, const char *line)
{
    struct buffer text = {0};
    priority_metrics_write(world->broker, (struct caller){0}, &text);
    bool is_there = memmem(text.data, text.size, line, strlen(line)) != NULL;
    buffer_free(&text);
    return is_there;
}

/* Durability */

SCENARIO(priority_queues_keep_every_confirmed_change_through_a_power_loss)
{
    start_with_messages(world, 100);
    await_checkpoint(world);
    ranked_expect(ask(world, ranked_pull(QUEUE, 30, 0)), 0, 30, 0);
    struct command ack = ranked_ack(QUEUE, 0, 10, HOUR_MS);
    ack.priority.items[3].settlement.breakpoint = SLICE("page 7");
    ask(world, ack);
    EXPECT_EQUAL(ask(world, ranked_remove(QUEUE, 90, 20))->removed, 10);
    EXPECT_EQUAL(ask(world, ranked_add(QUEUE, 30, 20, 1))->updated, 20);

    power_cycle(world);
    struct priority_counts found = counts(world);
    EXPECT(found.waiting == 60 && found.pulled == 20 && found.locked == 10);
    EXPECT(slice_equal(get(world, 3).breakpoint, SLICE("page 7")));
    ranked_expect(ask(world, ranked_pull(QUEUE, 20, 0)), 30, 20, 1);
    ranked_expect(ask(world, ranked_pull(QUEUE, 100, 0)), 50, 40, 0);
    world_stop(world);
}

SCENARIO(priority_a_crash_at_any_call_of_an_add_keeps_all_of_it_or_none)
{
    start_with_messages(world, BATCH);
    uint32_t version = 0;
    bool has_finished = false;
    for (uint32_t calls = 0; !has_finished; calls++) {
        world->disk.trap = (struct trap){{CALL_ANY & ~CALL_INSPECT, NULL}, calls, TRAP_CRASH};
        struct request *adding = begin(world, ranked_add(QUEUE, 0, BATCH, version + 1));
        world_run_ms(world, 5 * SECOND_MS);
        has_finished = world_is_up(world);
        sim_disk_heal(&world->disk);
        power_cycle(world);

        struct command peek = ranked_pull(QUEUE, BATCH, 0);
        peek.priority.action = PRIORITY_PEEK;
        const struct priority_request *seen = ask(world, peek);
        EXPECT_EQUAL(seen->delivery_count, BATCH);
        version += adding->command.error.code == ERROR_NONE ||
                   slice_equal(seen->deliveries->content.payload, ranked_payload(0, version + 1));
        ranked_expect(seen, 0, BATCH, version);
        request_free_kept(world);
    }
    world_stop(world);
}

SCENARIO(priority_disk_use_levels_off_while_messages_cycle_and_the_power_fails)
{
    start_with_messages(world, 200);
    for (uint32_t round = 1; round <= 400; round++) {
        cycle(world, BATCH);
        if (sim_chance(&world->sim, 5))
            power_cycle(world);
        EXPECT(file_bytes(world, ".changes.seg") < 100 * KIB);
        request_free_kept(world);
    }
    power_cycle(world);
    EXPECT_EQUAL(get(world, 0).diagnostics.acks, 400);
    EXPECT(file_bytes(world, ".contents.seg") < 2 * UINT64_C(200) * RANKED_PAYLOAD_BYTES);
    ranked_expect(ask(world, ranked_pull(QUEUE, 1000, 0)), 0, 200, 0);
    world_stop(world);
}

SCENARIO(priority_dead_contents_are_compacted_and_live_ones_stay)
{
    start_with_messages(world, 400);
    for (uint32_t first = 0; first < 400; first += 10)
        ask(world, ranked_remove(QUEUE, first + 1, 9));
    WORLD_AWAIT(world, file_bytes(world, ".contents.seg") < 20 * KIB &&
                           world_store(world).compactions_total > 0);
    power_cycle(world);
    for (uint32_t number = 0; number < 400; number += 10)
        ranked_expect(ask(world, ranked_pull(QUEUE, 1, 0)), number, 1, 0);

    ask(world, ranked_command(PRIORITY_DELETE, QUEUE));
    power_cycle(world);
    WORLD_AWAIT(world, file_bytes(world, ".contents.seg") == 0);
    world_stop(world);
}

/* Adds */

SCENARIO(priority_an_add_keeps_the_parts_that_it_lacks_and_writes_nothing_for_no_change)
{
    start_with_messages(world, BATCH);
    await_checkpoint(world);
    uint64_t written = world_store(world).journal_written_bytes_total;
    const struct priority_request *again = ask(world, ranked_add(QUEUE, 0, BATCH, 0));
    EXPECT(again->created == 0 && again->updated == 0);
    EXPECT_EQUAL(world_store(world).journal_written_bytes_total, written);

    /* Both read the same old content, and the second must not undo the first. */
    struct command described = ranked_add(QUEUE, 5, 1, 0);
    described.priority.messages->content = (struct priority_content){.description = SLICE("five")};
    struct request *racing[] = {begin(world, described), begin(world, ranked_add(QUEUE, 5, 1, 1))};
    EXPECT(answer_of(racing[0])->updated == 1 && answer_of(racing[1])->updated == 1);
    const struct priority_request *merged = ask(world, ranked_get(QUEUE, 5));
    ranked_expect(merged, 5, 1, 1);
    EXPECT(slice_equal(merged->deliveries->content.description, SLICE("five")));
    world_stop(world);
}

SCENARIO(priority_an_id_that_comes_twice_in_an_add_makes_one_message)
{
    world_start(world);
    struct command twice = ranked_add(QUEUE, 0, 2, 0);
    twice.priority.messages[1].addition.id = twice.priority.messages[0].addition.id;
    twice.priority.messages[1].content = (struct priority_content){.description = SLICE("late")};
    const struct priority_request *answer = ask(world, twice);
    EXPECT(answer->created == 1 && answer->updated == 0);
    answer = ask(world, ranked_pull(QUEUE, 2, 0));
    ranked_expect(answer, 0, 1, 0);
    EXPECT(slice_equal(answer->deliveries->content.description, SLICE("late")));

    struct command faulty = ranked_add(QUEUE, 1, 2, 0);
    faulty.priority.messages[1].addition.id = SLICE("\xff");
    EXPECT_ERROR(try_asking(world, faulty), ERROR_INVALID, "message 1: the id is not UTF-8");
    EXPECT_EQUAL(counts(world).waiting, 0);
    world_stop(world);
}

/* A faulty disk */

static void damage_content(struct world *world, uint32_t number, uint64_t bytes_before)
{
    struct location found = damage_find(world, SEGMENT_FILES, ranked_payload(number, 0));
    EXPECT(found.path != NULL);
    sim_disk_flip(&world->disk, found.path, found.position - bytes_before);
    sim_disk_keep_flip(&world->disk);
}

SCENARIO(priority_a_damaged_content_is_removed_and_its_neighbours_stay)
{
    enum {
        TO_RECORD_SIZE = 27
    };
    world->options.store.block_bytes = 128 * KIB; /* so that they share blocks */
    start_with_messages(world, 20);
    await_checkpoint(world);
    damage_content(world, 0, 0);
    damage_content(world, 10, TO_RECORD_SIZE);
    damage_content(world, 19, 0);
    ranked_expect(ask(world, ranked_pull(QUEUE, 1, 0)), 1, 1, 0);
    ranked_expect(ask(world, ranked_pull(QUEUE, 9, 0)), 2, 8, 0);
    EXPECT_EQUAL(ask(world, ranked_add(QUEUE, 19, 1, 0))->created, 1);
    EXPECT(has_metric(world, "dray_priority_corrupt_total 3\n"));
    power_cycle(world);
    ranked_expect(ask(world, ranked_pull(QUEUE, 100, 0)), 11, 9, 0);
    EXPECT_EQUAL(counts(world).pulled, 18);
    world_stop(world);
}

SCENARIO(priority_damaged_changes_cost_only_their_own_messages)
{
    start_with_messages(world, 3 * BATCH);
    world_stop(world);
    struct location found = damage_find(world, SEGMENT_FILES, SLICE("m00041"));
    EXPECT(g_str_has_suffix(found.path, ".changes.seg"));
    sim_disk_flip(&world->disk, found.path, found.position);
    world_start(world);
    EXPECT_EQUAL(counts(world).waiting, UINT64_C(2) * BATCH);
    EXPECT(has_metric(world, "dray_priority_corrupt_total 1\n"));

    await_checkpoint(world);
    power_cycle(world);
    ranked_expect(ask(world, ranked_pull(QUEUE, BATCH, 0)), 0, BATCH, 0);
    ranked_expect(ask(world, ranked_pull(QUEUE, 100, 0)), 2 * BATCH, BATCH, 0);
    EXPECT(has_metric(world, "dray_priority_corrupt_total 0\n"));
    world_stop(world);
}

SCENARIO(priority_a_read_that_fails_loses_nothing)
{
    start_with_messages(world, BATCH);
    world_stop(world);
    world_start(world);
    world->disk.flaky = (struct call_filter){CALL_READ, SEGMENT_FILES};
    world->disk.flaky_percent = 100;
    EXPECT_ERROR(try_asking(world, ranked_pull(QUEUE, 5, 0)), ERROR_UNAVAILABLE, "cannot read it");
    world->disk.flaky_percent = 0;
    world_run_ms(world, SECOND_MS);
    EXPECT_EQUAL(counts(world).waiting, BATCH);

    world->disk.flaky_percent = 100;
    EXPECT_ERROR(try_asking(world, ranked_pull(QUEUE, 5, 0)), ERROR_UNAVAILABLE,
                 "cannot read from");
    sim_disk_heal(&world->disk);
    ranked_expect(ask(world, ranked_pull(QUEUE, 100, 0)), 0, BATCH, 0);
    world_stop(world);
}

SCENARIO(priority_a_full_disk_refuses_only_adds)
{
    world->options.store.min_free_bytes = 64 * KIB;
    start_with_messages(world, BATCH);
    await_checkpoint(world);
    sim_disk_leave_free(&world->disk, 0);
    cycle(world, 10);
    WORLD_AWAIT(world, world_store(world).refusing_produces);
    EXPECT_ERROR(try_asking(world, ranked_add(QUEUE, BATCH, 1, 0)), ERROR_DISK_FULL, "");
    cycle(world, 10);
    EXPECT_EQUAL(ask(world, ranked_remove(QUEUE, 20, 20))->removed, 20);
    sim_disk_heal(&world->disk);
    power_cycle(world);
    EXPECT_EQUAL(get(world, 0).diagnostics.acks, 2);
    EXPECT_EQUAL(counts(world).waiting, 20);
    world_stop(world);
}

/* Long polls */

SCENARIO(priority_a_message_wakes_the_first_pull_that_can_take_it_and_no_other)
{
    start_with_messages(world, 1);
    ask(world, ranked_remove(QUEUE, 0, 1));
    struct command choosy = ranked_pull(QUEUE, 1, LONG_MS);
    choosy.priority.selection.range.min = 100;
    struct request *pulls[] = {begin(world, choosy), begin(world, ranked_pull(QUEUE, 1, LONG_MS)),
                               begin(world, ranked_pull(QUEUE, 1, LONG_MS)),
                               begin(world, ranked_pull(QUEUE, 1, 10 * SECOND_MS))};
    for (uint32_t number = 1; number <= 2; number++) {
        ask(world, ranked_add(QUEUE, number, 1, 0));
        ranked_expect(answer_of(pulls[number]), number, 1, 0);
        EXPECT_EQUAL(broker_statistics(world->broker).waiting_polls, 4 - number);
    }
    EXPECT_EQUAL(answer_of(pulls[3])->delivery_count, 0);
    EXPECT(has_metric(world, "deckard_messages_empty_queue_total{queue=\"pages\"} 1\n"));
    ask(world, ranked_add(QUEUE, 100, 1, 0));
    ranked_expect(answer_of(pulls[0]), 100, 1, 0);
    world_stop(world);
}

/* The new lease tells when the pull was decided. */
static void expect_taken_at(struct world *world, uint64_t due_ms)
{
    const struct priority_request *answer = ask(world, ranked_pull(QUEUE, 1, LONG_MS));
    ranked_expect(answer, 0, 1, 0);
    uint64_t taken_ms = answer->deliveries->message.until_ms - RANKED_LEASE_MS;
    EXPECT(taken_ms >= due_ms && taken_ms <= due_ms + 2);
}

SCENARIO(priority_a_pull_wakes_as_a_lock_or_a_lease_ends)
{
    start_with_messages(world, 1);
    ask(world, ranked_pull(QUEUE, 1, 0));
    ask(world, ranked_ack(QUEUE, 0, 1, 12345));
    expect_taken_at(world, get(world, 0).until_ms);
    power_cycle(world);
    expect_taken_at(world, get(world, 0).until_ms);
    world_stop(world);
}

SCENARIO(priority_many_pulls_do_not_end_a_backlog_of_leases_in_one_turn)
{
    enum {
        PULLS = 6,
        MESSAGES = PULLS * PRIORITY_MAX_PULL,
    };
    world->options.store.batch_bytes = 128 * KIB;
    start_with_messages(world, MESSAGES);
    for (int i = 0; i < PULLS; i++) {
        struct command pull = ranked_pull(QUEUE, PRIORITY_MAX_PULL, 0);
        pull.priority.lease_ms = HOUR_MS;
        ask(world, pull);
    }
    world_stop(world);
    world->sim.now_us += 2 * HOUR_MS * 1000;
    world_start(world);
    struct request *pulls[PULLS];
    for (int i = 0; i < PULLS; i++)
        pulls[i] = begin(world, ranked_pull(QUEUE, 1, 0));
    WORLD_AWAIT(world, ranked_timeouts(world->broker, QUEUE) > 0);
    EXPECT(ranked_timeouts(world->broker, QUEUE) < MESSAGES / 2);
    for (int i = 0; i < PULLS; i++)
        EXPECT_EQUAL(answer_of(pulls[i])->delivery_count, 1);
    world_stop(world);
}

SCENARIO(priority_a_pull_that_is_cancelled_at_any_moment_gives_its_messages_back)
{
    start_with_messages(world, 10);
    await_checkpoint(world);
    for (int turns = 0;; turns++) {
        struct request *pull = begin(world, ranked_pull(QUEUE, 10, 0));
        for (int i = 0; i < turns && !pull->is_done; i++)
            sim_runtime_turn(&world->runtime, world->sim.now_us + G_USEC_PER_SEC);
        if (pull->is_done) {
            ranked_expect(answer_of(pull), 0, 10, 0);
            break;
        }
        request_cancel(pull);
        request_await(pull);
        EXPECT_EQUAL(counts(world).waiting, 10);
    }
    world_stop(world);
}

SCENARIO(priority_a_stop_ends_whatever_waits)
{
    start_with_messages(world, 1);
    await_checkpoint(world);
    struct request *reading = begin(world, ranked_pull(QUEUE, 1, LONG_MS));
    struct request *parked = begin(world, ranked_pull(QUEUE, 1, LONG_MS));
    world_stop(world);
    ranked_expect(answer_of(reading), 0, 1, 0);
    EXPECT_EQUAL(answer_of(parked)->delivery_count, 0);

    world->runtime.pool_delay_us = G_USEC_PER_SEC;
    world_start(world);
    struct request *loading = begin(world, ranked_pull(QUEUE, 1, LONG_MS));
    world_stop(world);
    EXPECT_ERROR(&loading->command.error, ERROR_UNAVAILABLE, "stopping");
}

/* All queues, and rights */

static struct caller set_grants(struct world *world, enum catalog_action action, const char *grants)
{
    struct user_change user = {.name = SLICE("ann"), .password_hash = "hash"};
    const struct catalog_user *present = catalog_find_user(world->consensus.catalog, user.name);
    user.id = present != NULL ? present->id : 0;
    json_auto_t *list = json_loads(grants, 0, NULL);
    EXPECT(grants_read(list, &user.grants, &(struct error){0}));
    commit_elsewhere(world, (struct catalog_change){.action = action, .user = user});
    grants_unref(user.grants);
    world_run_ms(world, SECOND_MS);
    present = catalog_find_user(world->consensus.catalog, user.name);
    return (struct caller){present->id, present->password_revision};
}

static struct command by(struct caller caller, struct command command)
{
    command.caller = caller;
    return command;
}

#define CONSUMES(pattern) "[{\"action\":\"consume\",\"patterns\":[\"" pattern "\"]}]"

SCENARIO(priority_a_waiting_pull_ends_with_its_grant)
{
    world_start(world);
    struct caller ann = set_grants(world, CATALOG_CREATE_USER, CONSUMES("pages::*"));
    EXPECT_ERROR(try_asking(world, by(ann, ranked_add(QUEUE, 0, 1, 0))), ERROR_FORBIDDEN,
                 "produce");
    EXPECT(catalog_find_id(world->consensus.catalog, PRIORITY_TOPIC_ID) == NULL);
    struct request *pull = begin(world, by(ann, ranked_pull(QUEUE, 1, LONG_MS)));
    WORLD_AWAIT(world, broker_statistics(world->broker).waiting_polls == 1);
    set_grants(world, CATALOG_SET_GRANTS, CONSUMES("other"));
    EXPECT_ERROR(&pull->command.error, ERROR_FORBIDDEN, "consume");
    world_stop(world);
}

SCENARIO(priority_looking_before_the_first_use_finds_nothing_and_creates_nothing)
{
    world_start(world);
    struct command peek = ranked_pull(QUEUE, 1, 0);
    peek.priority.action = PRIORITY_PEEK;
    EXPECT_EQUAL(ask(world, peek)->delivery_count, 0);
    EXPECT_EQUAL(ask(world, ranked_get(QUEUE, 0))->delivery_count, 0);
    EXPECT_EQUAL(counts(world).waiting, 0);
    EXPECT_EQUAL(ask(world, ranked_list("", "", 1))->queue_count, 0);
    EXPECT_EQUAL(ask(world, ranked_command(PRIORITY_COUNT_ALL, ""))->total, 0);
    EXPECT(catalog_find_id(world->consensus.catalog, PRIORITY_TOPIC_ID) == NULL);
    world_stop(world);
}

SCENARIO(priority_listings_and_counts_cover_just_the_queues_that_the_caller_may_see)
{
    enum {
        QUEUES = 2100
    }; /* more than one turn looks at */
    world_start(world);
    for (uint32_t i = 0; i < QUEUES; i++) {
        g_autofree char *queue = g_strdup_printf("q%04u", i);
        begin(world, ranked_add(queue, 0, 1, 0));
        if (i % 100 == 99)
            WORLD_AWAIT(world, list_is_empty(&world->open_requests));
    }
    EXPECT_EQUAL(ask(world, ranked_command(PRIORITY_COUNT_ALL, ""))->total, QUEUES);
    const struct priority_request *page = ask(world, ranked_list("q01", "q0189", 9));
    EXPECT(page->queue_count == 9 && page->has_more_queues);
    EXPECT(slice_equal(page->queues[8].name, SLICE("q0198")) &&
           page->queues[8].counts.waiting == 1);
    page = ask(world, ranked_list("q01", "q0189", 10));
    EXPECT(page->queue_count == 10 && !page->has_more_queues);

    struct caller ann = set_grants(world, CATALOG_CREATE_USER, CONSUMES("q20*"));
    EXPECT_EQUAL(ask(world, by(ann, ranked_command(PRIORITY_COUNT_ALL, "")))->total, 100);
    EXPECT_EQUAL(ask(world, by(ann, ranked_list("", "", 1000)))->queue_count, 100);
    EXPECT_ERROR(try_asking(world, by(ann, ranked_command(PRIORITY_DELETE_ALL, ""))),
                 ERROR_FORBIDDEN, "admin");
    ann = set_grants(world, CATALOG_SET_GRANTS, "[]");
    EXPECT_EQUAL(ask(world, by(ann, ranked_command(PRIORITY_COUNT_ALL, "")))->total, 0);
    EXPECT_EQUAL(ask(world, by(ann, ranked_list("", "", 1000)))->queue_count, 0);
    world_run_ms(world, 3 * SECOND_MS);
    EXPECT(has_metric(world, "deckard_total_messages{queue=\"(other)\"} 1844\n"));
    ask(world, ranked_command(PRIORITY_DELETE_ALL, ""));
    power_cycle(world);
    EXPECT_EQUAL(ask(world, ranked_list("", "", 1))->queue_count, 0);
    world_stop(world);
}

/* Records and figures */

SCENARIO(priority_audit_records_and_counters_tell_each_step_of_a_message)
{
    static const char *const steps[] = {
        "\"INSERT_CACHE\",\"reason\":\"\"",
        "\"TIMEOUT\",\"reason\":\"\"",
        "\"ACK\",\"reason\":\"fetched\",\"breakpoint\":\"\",\"lock_ms\":500,",
        "\"UNLOCK\",\"reason\":\"lock_ack\"",
        "\"REMOVE\",\"reason\":\"REQUEST\"",
    };
    world->options.priority_audit = true;
    start_with_messages(world, 1);
    ask(world, ranked_pull(QUEUE, 1, 0));
    ask(world, ranked_pull(QUEUE, 1, LONG_MS));
    struct command ack = ranked_ack(QUEUE, 0, 1, 500);
    ack.priority.items->reason = SLICE("fetched");
    ask(world, ack);
    world_run_ms(world, 2 * SECOND_MS);
    EXPECT(has_metric(world, "deckard_ack_total{queue=\"pages\",reason=\"fetched\"} 1\n"));
    EXPECT(has_metric(world, "deckard_message_timeout_total{queue=\"pages\"} 1\n"));
    EXPECT(has_metric(world, "unlock_total{queue=\"pages\",lock_type=\"lock_ack\"} 1\n"));
    EXPECT(has_metric(world, "deckard_total_messages{queue=\"pages\"} 1\n"));
    ask(world, ranked_remove(QUEUE, 0, 1));

    power_cycle(world);
    const struct request *records =
        request_expect(request_browse(world, PRIORITY_AUDIT_TOPIC_NAME, (struct browse){.max = 9}));
    EXPECT_EQUAL(request_delivery_count(records), G_N_ELEMENTS(steps));
    for (guint i = 0; i < G_N_ELEMENTS(steps); i++) {
        struct slice text = request_delivery(records, i)->message.payload;
        json_auto_t *record = json_loadb(text.data, text.size, 0, NULL);
        EXPECT(g_strcmp0(json_string_value(json_object_get(record, "queue_suffix")), "news") == 0);
        EXPECT(memmem(text.data, text.size, steps[i], strlen(steps[i])) != NULL);
    }
    world_stop(world);
}
