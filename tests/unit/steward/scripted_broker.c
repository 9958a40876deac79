#include "unit/steward/scripted_broker.h"

#include "unit/catalog/fixture.h"

enum {
    STEP_MS = 10,
};

/* What the steward calls */

uint64_t broker_node_id(G_GNUC_UNUSED const struct broker *broker)
{
    return FOUNDER_ID;
}

bool broker_is_ready(G_GNUC_UNUSED const struct broker *broker)
{
    return true;
}

const struct catalog *broker_catalog(const struct broker *broker)
{
    return broker->catalog;
}

void broker_submit(struct broker *broker, struct command *command)
{
    EXPECT(broker->command == NULL && command->kind == COMMAND_ADMINISTER);
    broker->command = command;
    broker->submitted++;
}

void command_clear(G_GNUC_UNUSED struct command *command)
{
}

struct absences calls_absences(const struct broker *broker)
{
    return broker->absences;
}

void call_start(struct broker *broker, struct call *call, uint64_t node, enum call_kind kind,
                G_GNUC_UNUSED struct slice question, G_GNUC_UNUSED uint64_t timeout_ms)
{
    EXPECT(broker->call == NULL && kind == CALL_STATUS);
    broker->call = call;
    call->broker = broker;
    call->node = node;
}

void call_cancel(struct call *call)
{
    if (call->broker != NULL)
        call->broker->call = NULL;
    call->broker = NULL;
}

bool status_decode(struct slice answer, struct node_status *status)
{
    memcpy(status, answer.data, sizeof *status);
    return true;
}

void status_clear(G_GNUC_UNUSED struct node_status *status)
{
}

static uint64_t steady_us(struct runtime *runtime)
{
    return CONTAINER_OF(runtime, struct broker, runtime)->now_ms * 1000;
}

static uint64_t leader(struct consensus *consensus)
{
    return CONTAINER_OF(consensus, struct broker, consensus)->leader;
}

static struct member_view view_member(struct overview *overview, uint64_t id)
{
    return (struct member_view){.is_voter =
                                    CONTAINER_OF(overview, struct broker, overview)->voter == id};
}

/* What the test calls */

struct broker *scripted_open(struct catalog *catalog)
{
    static const struct runtime_operations operations = {.steady_us = steady_us};
    struct broker *broker = g_new(struct broker, 1);
    *broker = (struct broker){
        .catalog = catalog,
        .leader = FOUNDER_ID,
        .runtime = {.operations = &operations, .logger = &broker->logger},
        .consensus.leader = leader,
        .overview.member = view_member,
        .now_ms = SECOND_MS,
    };
    broker->steward = steward_create(&(struct steward_options){.runtime = &broker->runtime,
                                                               .broker = broker,
                                                               .consensus = &broker->consensus,
                                                               .overview = &broker->overview});
    return broker;
}

static void finish_command(struct broker *broker)
{
    struct command *command = g_steal_pointer(&broker->command);
    if (command == NULL)
        return;
    struct catalog_change change = command->administer.change;
    const struct catalog_topic *topic = catalog_find(broker->catalog, command->topic);
    change.topic_id = topic != NULL ? topic->id : 0;
    change.absences = broker->absences;
    if (broker->has_no_quorum)
        error_set(&command->error, ERROR_UNAVAILABLE, "no quorum");
    else
        command->error = verdict_on(broker->catalog, change).rejection;
    command->done(command);
}

static void answer_call(struct broker *broker)
{
    struct call *call = broker->call;
    if (call == NULL)
        return;
    call_cancel(call);
    call->done(call, slice_of(&broker->statuses[call->node], sizeof(struct node_status)), NULL);
}

void scripted_run(struct broker *broker, uint64_t duration_ms)
{
    for (uint64_t passed_ms = 0; passed_ms < duration_ms; passed_ms += STEP_MS) {
        broker->now_ms += STEP_MS;
        finish_command(broker);
        answer_call(broker);
        runtime_run_timers(&broker->runtime);
    }
}

void scripted_close(struct broker *broker)
{
    steward_destroy(broker->steward);
    finish_command(broker);
    EXPECT(broker->call == NULL);
    EXPECT_EQUAL(runtime_run_timers(&broker->runtime), NEVER);
    heap_free(&broker->runtime.timers);
    catalog_destroy(broker->catalog);
    g_free(broker);
}
