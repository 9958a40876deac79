/* The audit trail, and rights that are lost while a command waits. */
#include "scenario.h"

static uint64_t count_records(struct world *world)
{
    return describe(world, AUDIT_TOPIC_NAME)->partitions[0].high_watermark;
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
