/* Priority queues through any node, and through moves. The tracker knows nothing of them, so each
 * story checks its answers. */
#include "story.h"

#include "sim/sim_priority.h"

#include "broker/routing/parts.h"

#define QUEUE "pages"
#define LONG_MS (2 * MINUTE_MS)

enum {
    BATCH = 40,
};

static struct errand *begin(struct host *host, struct command command)
{
    return client_send(host, "", command);
}

static const struct priority_request *answer_of(struct errand *errand)
{
    return &client_expect(errand)->command.priority;
}

static const struct priority_request *ask(struct host *host, struct command command)
{
    return answer_of(begin(host, command));
}

static struct priority_counts counts(struct host *host)
{
    return ask(host, ranked_command(PRIORITY_DESCRIBE, QUEUE))->counts;
}

/* The cast's first partition is that of QUEUE, which has BATCH messages. */
static struct cast assemble(struct fleet *fleet)
{
    form_cluster(fleet, 3);
    struct errand *first_uses[] = {begin(&fleet->hosts[1], ranked_add(QUEUE, 0, BATCH, 0)),
                                   begin(&fleet->hosts[2], ranked_add(QUEUE, 0, BATCH, 0))};
    EXPECT_EQUAL(answer_of(first_uses[0])->created + answer_of(first_uses[1])->created, BATCH);
    FLEET_AWAIT(fleet,
                cluster_is_in_step(fleet) && !catalog_is_rebalancing(fleet->agreement.catalog));
    struct cast cast = {fleet, .first = {PRIORITY_TOPIC_ID, priority_partition_of(SLICE(QUEUE))}};
    cast.owner =
        fleet_find_host(fleet, catalog_find_placement(fleet->agreement.catalog, cast.first)->owner);
    cast.other = &fleet->hosts[(cast.owner->index + 1) % 3];
    cast.third = &fleet->hosts[(cast.owner->index + 2) % 3];
    return cast;
}

static void change_move(const struct cast *cast, enum catalog_action action,
                        const struct host *target)
{
    client_administer(cast->third, "",
                      (struct catalog_change){.action = action,
                                              .topic_id = PRIORITY_TOPIC_ID,
                                              .member.id = target != NULL ? target->id : 0,
                                              .move.partition = cast->first.index});
}

static void move_until_sealed(const struct cast *cast, const struct host *target)
{
    change_move(cast, CATALOG_START_MOVE, target);
    FLEET_AWAIT(cast->fleet, inside_move_stage(cast->fleet, cast->first) >= STAGE_SEALED);
}

static void move_to(const struct cast *cast, const struct host *target)
{
    move_until_sealed(cast, target);
    cast_await_end_of_move(cast);
    EXPECT(inside_serves(target, cast->first));
}

STORY(priority_any_node_serves_any_queue)
{
    enum {
        QUEUES = 30
    };
    assemble(fleet);
    struct host *hosts = fleet->hosts;
    for (uint32_t i = 0; i < QUEUES; i++) {
        g_autofree char *queue = g_strdup_printf("q%02u", i);
        EXPECT_EQUAL(ask(&hosts[i % 3], ranked_add(queue, 0, 5, i))->created, 5);
        ranked_expect(ask(&hosts[(i + 1) % 3], ranked_pull(queue, 2, 0)), 0, 2, i);
        const struct priority_request *acks = ask(&hosts[(i + 2) % 3], ranked_ack(queue, 1, 2, 0));
        EXPECT(acks->items[0].is_settled && !acks->items[1].is_settled);
        EXPECT_EQUAL(ask(&hosts[i % 3], ranked_remove(queue, 4, 2))->removed, 1);
        ranked_expect(ask(&hosts[(i + 1) % 3], ranked_get(queue, 3)), 3, 1, i);
    }
    EXPECT_EQUAL(ask(hosts, ranked_command(PRIORITY_COUNT_ALL, ""))->total, BATCH + 4 * QUEUES);
    const struct priority_request *page = ask(&hosts[1], ranked_list("q", "q04", 20));
    EXPECT(page->queue_count == 20 && page->has_more_queues);
    EXPECT(slice_equal(page->queues[19].name, SLICE("q24")) && page->queues[19].counts.pulled == 1);

    isolate(&hosts[2]);
    EXPECT_CODE(begin(hosts, ranked_list("", "", 1)), ERROR_OWNER_DOWN);
    EXPECT_CODE(begin(hosts, ranked_command(PRIORITY_DELETE_ALL, "")), ERROR_OUTCOME_UNKNOWN);
    reunite(fleet);
    ask(hosts, ranked_command(PRIORITY_DELETE_ALL, ""));
    EXPECT_EQUAL(ask(&hosts[2], ranked_command(PRIORITY_COUNT_ALL, ""))->total, 0);
}

STORY(priority_a_move_carries_contents_leases_and_locks_there_and_back)
{
    struct cast cast = assemble(fleet);
    ask(cast.third, ranked_pull(QUEUE, 20, 0));
    ask(cast.third, ranked_ack(QUEUE, 0, 10, HOUR_MS));
    move_to(&cast, cast.other);
    host_lose_power(cast.other);
    restart(cast.other);
    struct priority_counts found = counts(cast.owner);
    EXPECT(found.waiting == 20 && found.pulled == 10 && found.locked == 10);
    EXPECT(ask(cast.owner, ranked_ack(QUEUE, 10, 10, HOUR_MS))->items[9].is_settled);
    EXPECT_EQUAL(ask(cast.owner, ranked_add(QUEUE, 20, 20, 1))->updated, 20);
    move_to(&cast, cast.owner);
    ranked_expect(ask(cast.other, ranked_pull(QUEUE, 100, 0)), 20, 20, 1);
    FLEET_AWAIT(fleet, !inside_has_files(cast.other, cast.first));
}

STORY(priority_waiting_pulls_follow_their_queue_through_a_move)
{
    struct cast cast = assemble(fleet);
    ask(cast.owner, ranked_remove(QUEUE, 0, BATCH));
    struct errand *pulls[3];
    for (size_t i = 0; i < G_N_ELEMENTS(pulls); i++)
        pulls[i] = begin(&fleet->hosts[i], ranked_pull(QUEUE, 1, LONG_MS));
    fleet_run_ms(fleet, SECOND_MS);
    move_to(&cast, cast.other);
    FLEET_AWAIT_WITHIN(fleet, SECOND_MS, broker_statistics(cast.other->broker).waiting_polls == 3);
    ask(cast.owner, ranked_add(QUEUE, 0, 3, 0));
    for (size_t i = 0; i < G_N_ELEMENTS(pulls); i++)
        EXPECT_EQUAL(answer_of(pulls[i])->delivery_count, 1);
}

STORY(priority_commands_that_meet_a_seal_only_wait_even_if_it_is_lifted)
{
    struct cast cast = assemble(fleet);
    ask(cast.owner, ranked_pull(QUEUE, BATCH, 0));
    ask(cast.owner, ranked_ack(QUEUE, 0, 1, SECOND_MS));
    move_until_sealed(&cast, cast.other);
    host_kill(cast.other);
    struct errand *pull = begin(cast.third, ranked_pull(QUEUE, 1, LONG_MS));
    struct errand *ack = begin(cast.owner, ranked_ack(QUEUE, 1, 1, HOUR_MS));
    ranked_expect(answer_of(pull), 0, 1, 0);
    EXPECT(answer_of(ack)->items->is_settled);
    EXPECT(inside_serves(cast.owner, cast.first));
}

STORY(priority_commands_from_other_nodes_wait_out_a_long_load)
{
    struct cast cast = assemble(fleet);
    inside_hold_load(cast.owner, cast.first);
    struct errand *add = begin(cast.third, ranked_add(QUEUE, BATCH, 1, 0));
    struct errand *list = begin(cast.other, ranked_list("", "", 1));
    fleet_run_ms(fleet, 3 * PART_TIMEOUT_MS);
    EXPECT(!add->is_done && !list->is_done);
    inside_release_load(cast.owner, cast.first);
    EXPECT_EQUAL(answer_of(add)->created, 1);
    EXPECT_EQUAL(answer_of(list)->queue_count, 1);
}

STORY(priority_a_listing_needs_no_quorum_and_sees_the_first_add_through_any_node)
{
    form_cluster(fleet, 3);
    struct host *hosts = fleet->hosts;
    isolate(hosts);
    EXPECT_EQUAL(ask(hosts, ranked_list("", "", 1))->queue_count, 0);
    reunite(fleet);
    ask(hosts, ranked_add(QUEUE, 0, 1, 0));
    struct errand *lists[3];
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        lists[i] = begin(&hosts[i], ranked_list("", "", 1));
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        EXPECT_EQUAL(answer_of(lists[i])->queue_count, 1);
}

STORY(priority_a_partition_may_leave_under_reads)
{
    struct store_options *store = &fleet->options.store;
    store->journal_file_bytes = store->checkpoint_bytes = 256 * KIB;
    store->checkpoint_interval_ms = SECOND_MS;
    store->many_segments = 32;
    struct cast cast = assemble(fleet);
    /* The contents reach their files, and no flush or checkpoint is near enough to be slowed. */
    fleet_run_ms(fleet, 5500);
    cast.owner->runtime.pool_delay_us = UINT64_C(3) * G_USEC_PER_SEC;
    struct errand *pull = begin(cast.owner, ranked_pull(QUEUE, 10, 0));
    struct errand *near = begin(cast.owner, ranked_add(QUEUE, 10, 10, 1));
    struct errand *far = begin(cast.third, ranked_add(QUEUE, 20, 10, 1));
    fleet_run_ms(fleet, 100);
    cast.owner->runtime.pool_delay_us = 0;
    move_to(&cast, cast.other);
    EXPECT(!pull->is_done && !near->is_done && !far->is_done);
    ranked_expect(answer_of(pull), 0, 10, 0);
    EXPECT(answer_of(near)->updated == 10 && answer_of(far)->updated == 10);
    ranked_expect(ask(cast.third, ranked_pull(QUEUE, 20, 0)), 10, 20, 1);
}

STORY(priority_a_pull_is_given_back_even_if_it_is_cancelled_with_its_answer_on_the_way)
{
    struct cast cast = assemble(fleet);
    network_stall(cast.owner, cast.third, 500);
    struct errand *pull = begin(cast.third, ranked_pull(QUEUE, BATCH, LONG_MS));
    fleet_run_ms(fleet, 300);
    EXPECT_EQUAL(counts(cast.owner).pulled, BATCH);
    client_cancel(pull);
    fleet_run_ms(fleet, SECOND_MS);
    ranked_expect(ask(cast.other, ranked_pull(QUEUE, BATCH, 0)), 0, BATCH, 0);

    pull = begin(cast.third, ranked_pull(QUEUE, 1, LONG_MS));
    FLEET_AWAIT(fleet, broker_statistics(cast.owner->broker).waiting_polls == 1);
    client_cancel(pull);
    FLEET_AWAIT_WITHIN(fleet, SECOND_MS, broker_statistics(cast.owner->broker).waiting_polls == 0);
}

STORY(priority_a_stop_at_either_end_answers_a_waiting_pull)
{
    struct cast cast = assemble(fleet);
    struct host *stopping[] = {cast.third, cast.owner};
    for (size_t i = 0; i < G_N_ELEMENTS(stopping); i++) {
        struct command choosy = ranked_pull(QUEUE, 1, LONG_MS);
        choosy.priority.selection.range.min = 1000;
        struct errand *pull = begin(cast.third, choosy);
        FLEET_AWAIT(fleet, broker_statistics(cast.owner->broker).waiting_polls == 1);
        host_stop(stopping[i]);
        FLEET_AWAIT_WITHIN(fleet, SECOND_MS, pull->is_done);
        /* An owner's last frames may be lost with its link. */
        if (stopping[i] != cast.owner || pull->command.error.code != ERROR_UNANSWERED)
            EXPECT_EQUAL(answer_of(pull)->delivery_count, 0);
        FLEET_AWAIT(fleet, stopping[i]->broker == NULL);
        restart(stopping[i]);
    }
}

STORY(priority_a_copy_from_before_a_move_is_set_aside_with_its_files)
{
    struct cast cast = assemble(fleet);
    host_back_up(cast.owner);
    move_to(&cast, cast.other);
    host_restore(cast.owner);
    restart(cast.owner);
    FLEET_AWAIT(fleet, !inside_holds(cast.owner, cast.first));
    g_autoptr(GPtrArray) paths = sim_names_match(&cast.owner->disk.names, "quarantine/");
    uint32_t files = 0;
    FOR_EACH (const char, path, paths)
        files += g_str_has_suffix(path, ".contents.seg") || g_str_has_suffix(path, ".changes.seg");
    EXPECT(files >= 2);
    ranked_expect(ask(cast.owner, ranked_pull(QUEUE, BATCH, 0)), 0, BATCH, 0);
}
