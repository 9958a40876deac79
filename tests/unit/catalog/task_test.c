#include "unit/catalog/fixture.h"

#include <glib.h>

enum {
    SUCCESSOR = 2, /* a member's id */
};

/* The dead letters of parcels go to other. */
static struct catalog *with_dead_letters(void)
{
    struct catalog *catalog = catalog_of_three();
    make(catalog, with_retry(action_on(PARCELS, CATALOG_ALTER_TOPIC),
                             "{'max_deliveries':1,'dead_letter_topic':'other'}"));
    return catalog;
}

static struct catalog_change start(uint64_t id)
{
    static uint64_t ends[] = {4, 0, 9};
    struct catalog_change change = action_on(OTHER, CATALOG_START_TASK);
    change.task = (struct redrive_task){.id = id,
                                        .to = (char *)"third",
                                        .rate = 5,
                                        .ends = ends,
                                        .end_count = G_N_ELEMENTS(ends),
                                        .to_move = 13};
    return change;
}

static struct catalog_change report(uint64_t proposer, struct redrive_task task)
{
    struct catalog_change change = action_on(OTHER, CATALOG_REPORT_TASK);
    change.proposer = proposer;
    change.task = task;
    return change;
}

TEST(a_node_that_has_lost_a_task_can_neither_report_it_nor_end_it)
{
    struct catalog *catalog = with_dead_letters();
    make(catalog, start(1));
    struct redrive_task progress = {.id = 1, .driver = FOUNDER_ID, .moved = 6};
    make(catalog, report(FOUNDER_ID, progress));
    progress.moved = 3;
    make(catalog, report(SUCCESSOR, progress));
    progress.status = TASK_COMPLETED;
    expect_refusal(catalog, report(FOUNDER_ID, progress), ERROR_CONFLICT, "taken the task over");
    EXPECT_EQUAL(catalog_task(catalog, OTHER, 0)->driver, SUCCESSOR);
    EXPECT_EQUAL(catalog_task(catalog, OTHER, 0)->moved, 6);
    catalog_destroy(catalog);
}

TEST(a_cancelled_task_is_active_until_its_driver_stops_and_then_counts_as_cancelled)
{
    struct catalog *catalog = with_dead_letters();
    struct catalog_change cancel = action_on(OTHER, CATALOG_CANCEL_TASK);
    cancel.task.id = 1;
    make(catalog, start(1));
    make(catalog, cancel);
    expect_refusal(catalog, cancel, ERROR_NOT_FOUND, "task not found");
    expect_refusal(catalog, start(2), ERROR_INVALID, "active task");
    make(catalog, report(FOUNDER_ID, (struct redrive_task){
                                         .id = 1, .driver = FOUNDER_ID, .status = TASK_COMPLETED}));
    EXPECT_EQUAL(catalog_task(catalog, OTHER, 0)->status, TASK_CANCELLED);
    EXPECT_EQUAL(catalog_next_task_source(catalog, 0), 0);
    catalog_destroy(catalog);
}

TEST(a_snapshot_keeps_tasks_in_order_even_when_their_destination_has_gone)
{
    struct catalog *catalog = with_dead_letters();
    make(catalog, start(1));
    make(catalog, report(FOUNDER_ID, (struct redrive_task){.id = 1,
                                                           .driver = FOUNDER_ID,
                                                           .status = TASK_FAILED,
                                                           .failure = (char *)"why"}));
    make(catalog, start(UINT64_MAX));
    make(catalog, action_on(THIRD, CATALOG_DELETE_TOPIC));

    struct catalog *copy = restored_copy(catalog);
    const struct redrive_task *active = catalog_find_active_task(copy, OTHER, UINT64_MAX);
    EXPECT(active->to_id == THIRD && active->rate == 5 && active->to_move == 13);
    EXPECT(active->end_count == 3 && active->ends[2] == 9);
    assert_string_equal(catalog_task(copy, OTHER, 1)->failure, "why");
    EXPECT_EQUAL(catalog_next_task_source(copy, 0), OTHER);

    make(copy, action_on(PARCELS, CATALOG_DELETE_TOPIC));
    make(copy, action_on(OTHER, CATALOG_DELETE_TOPIC));
    EXPECT_EQUAL(catalog_next_task_source(copy, 0), 0);
    catalog_destroy(copy);
    catalog_destroy(catalog);
}

TEST(only_so_many_tasks_are_active_at_once)
{
    struct catalog *catalog = catalog_of_three();
    for (uint64_t i = 0; i <= CATALOG_MAX_ACTIVE_TASKS; i++) {
        g_autofree char *name = g_strdup_printf("source-%d", (int)i);
        struct catalog_change create = with_retry(creation(name, 1000 + i), "{'max_deliveries':1}");
        struct catalog_change change = start(1);
        change.topic_id = create.spare_id = 2000 + i;
        make(catalog, create);
        EXPECT_EQUAL(outcome(catalog, change),
                     i < CATALOG_MAX_ACTIVE_TASKS ? ERROR_NONE : ERROR_TOO_MANY_REQUESTS);
    }
    catalog_destroy(catalog);
}
