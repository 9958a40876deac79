/* The audit trail, and rights that are lost while a command waits. */
#include "scenario.h"

static uint64_t count_records(struct world *world)
{
    return describe(world, AUDIT_TOPIC_NAME)->partitions[0].high_watermark;
}

#define PRODUCE "{\"action\":\"produce\",\"patterns\":[\"*\"]}"
#define CONSUME "{\"action\":\"consume\",\"patterns\":[\"*\"]}"

/* There is one user, ann. `grants` is JSON. */
static void change_user(struct world *world, enum catalog_action action, const char *grants)
{
    struct user_change user = {.name = SLICE("ann"), .password_hash = "hash"};
    const struct catalog_user *present = catalog_find_user(world->consensus.catalog, user.name);
    user.id = present != NULL ? present->id : 0;
    json_auto_t *list = json_loads(grants, 0, NULL);
    EXPECT(grants_read(list, &user.grants, &(struct error){0}));
    commit_elsewhere(world, (struct catalog_change){.action = action, .user = user});
    grants_unref(user.grants);
}

static struct caller add_user(struct world *world)
{
    change_user(world, CATALOG_CREATE_USER, "[" PRODUCE "," CONSUME "]");
    const struct catalog_user *user = catalog_find_user(world->consensus.catalog, SLICE("ann"));
    return (struct caller){user->id, user->password_revision};
}

SCENARIO(a_crash_at_any_call_of_a_change_leaves_one_audit_record_for_each_entry)
{
    start_with_topic(world, "parcels", PLAIN);
    bool has_finished = false;
    for (uint32_t calls = 0; !has_finished; calls++) {
        world->disk.trap = (struct trap){{CALL_ANY & ~CALL_INSPECT, NULL}, calls, TRAP_CRASH};
        request_administer(world, "parcels",
                           (struct catalog_change){.action = CATALOG_PURGE_TOPIC});
        world_run_ms(world, 5 * SECOND_MS);
        has_finished = world_is_up(world);

        sim_disk_heal(&world->disk);
        world_lose_power(world, FATE_ANY);
        world->consensus.snapshot_entries = 0; /* a snapshot would not say who did what */
        world_start(world);
        world_run_ms(world, AUDIT_CALM_MS);
        EXPECT_EQUAL(count_records(world), world->consensus.entries->len);
    }
}

SCENARIO(changes_are_still_audited_after_the_catalog_has_given_up_its_last_entries)
{
    world_start(world);
    add_user(world);
    change_user(world, CATALOG_DELETE_USER, "[]");
    world_stop(world);
    g_ptr_array_set_size(world->consensus.entries, 0);
    world->consensus.snapshot_entries = 0;

    world_start(world);
    create_topic(world, "parcels", PLAIN);
    EXPECT_EQUAL(count_records(world), 3);
    world_stop(world);
}

SCENARIO(the_refusal_of_a_deleted_user_is_not_put_down_to_the_node)
{
    start_with_topic(world, "parcels", PLAIN);
    struct caller ann = add_user(world);
    change_user(world, CATALOG_DELETE_USER, "[]");
    struct command purge = {.kind = COMMAND_ADMINISTER, .caller = ann};
    purge.administer.change.action = CATALOG_PURGE_TOPIC;
    EXPECT_ERROR(&request_await(request_submit(world, "parcels", purge))->command.error,
                 ERROR_UNAUTHENTICATED, "deleted");

    world_run_ms(world, AUDIT_CALM_MS);
    struct request *last = request_expect(
        request_browse(world, AUDIT_TOPIC_NAME, (struct browse){.offset = 3, .max = 1}));
    g_autofree char *record =
        g_strdup_printf("%.*s", SLICE_FORMAT(request_delivery(last, 0)->message.payload));
    EXPECT(strstr(record, "\"#2\",\"action\":\"purge_topic\",\"target\":\"parcels\"") != NULL);
}

static void bury_parcels(struct world *world, uint32_t count)
{
    struct catalog_change change = {.action = CATALOG_ALTER_TOPIC,
                                    .retry = {.policy = {.max_deliveries = 1}},
                                    .retry_given = RETRY_MAX_DELIVERIES};
    request_expect(request_administer(world, "parcels", change));
    produce(world, "parcels", count);
    for (uint32_t buried = 0; buried < count;) {
        struct request *taken = consume(world, "parcels", 20);
        buried += request_delivery_count(taken);
        request_expect(request_settle_all(taken, SETTLE_NACK));
    }
    await_checkpoint(world);
}

SCENARIO(a_redrive_under_way_stops_when_its_user_loses_the_right_to_consume)
{
    world_keep_ledger(world);
    start_with_topic(world, "parcels", PLAIN);
    create_topic(world, "salvage", PLAIN);
    bury_parcels(world, 400);
    audits_for(world).inspect(world); /* the ledger has to see the letters before they go */
    power_cycle(world);               /* so that the redrive must wait for reads */
    struct caller ann = add_user(world);
    struct request *redrive =
        request_submit(world, "parcels.dead",
                       (struct command){.kind = COMMAND_REDRIVE,
                                        .caller = ann,
                                        .redrive = {.limit = 400, .to = SLICE("salvage")}});
    WORLD_AWAIT(world, redrive->command.redrive.moved > 0);
    uint64_t moved = redrive->command.redrive.moved;
    EXPECT(moved < 400);

    change_user(world, CATALOG_SET_GRANTS, "[" PRODUCE "]");
    EXPECT_EQUAL(request_expect(redrive)->command.redrive.moved, moved);
}
