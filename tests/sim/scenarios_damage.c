/* Files that are damaged, missing or from a later release. */
#include "scenario.h"

#include "base/wire.h"
#include "store/format.h"

#include <xxhash.h>

static struct error refusal_to_open(struct world *world)
{
    struct error error = {0};
    EXPECT(!world_open(world, &error));
    return error;
}

/* Leaves 100 messages in segments and the state log, and 5 more only in the journal. */
static void store_and_lose_power(struct world *world)
{
    start_with_topic(world, "parcels", PLAIN);
    produce(world, "parcels", 100);
    await_checkpoint(world);
    for (int i = 0; i < 5; i++)
        produce(world, "parcels", 1);
    world_lose_power(world, FATE_DROPPED);
}

static void expect_nothing_lost(struct world *world)
{
    world_start(world);
    EXPECT_EQUAL(ack_all(world, "parcels"), 105);
}

static struct location locate(struct world *world, const char *prefix, uint32_t number)
{
    struct location found = damage_locate(world, prefix, message_number(world, number));
    EXPECT(found.path != NULL);
    return found;
}

SCENARIO(a_flipped_bit_inside_the_journal_is_never_taken_for_a_torn_tail)
{
    store_and_lose_power(world);
    struct location payload = locate(world, JOURNAL_FILES, 102);
    for (uint64_t position = payload.position - payload.position % 512;
         position < payload.position + MODEL_MIN_PAYLOAD_BYTES; position++) {
        sim_disk_flip(&world->disk, payload.path, position);
        struct error error = refusal_to_open(world);
        EXPECT_ERROR(&error, ERROR_CORRUPT, payload.path);
        sim_disk_unflip(&world->disk);
    }
    expect_nothing_lost(world);
}

SCENARIO(a_flipped_bit_anywhere_in_the_state_log_stops_the_start_or_loses_nothing)
{
    store_and_lose_power(world);
    uint64_t refusals = 0;
    for (int i = 0; i < 50; i++) {
        struct location target = damage_draw(world, STATE_FILES);
        sim_disk_flip(&world->disk, target.path, target.position);
        struct error error = {0};
        if (world_open(world, &error))
            audit_contents(world);
        else
            EXPECT_ERROR(&error, ERROR_CORRUPT, "state");
        refusals += world->broker == NULL;
        world_kill(world);
        sim_disk_unflip(&world->disk);
    }
    EXPECT(refusals > 0);
    expect_nothing_lost(world);
}

SCENARIO(an_unreadable_record_is_skipped_and_counted_and_its_neighbours_stay)
{
    store_and_lose_power(world);
    uint64_t header_bytes = damage_header_bytes(message_number(world, 0));
    for (uint32_t byte = 0; byte <= header_bytes; byte++) {
        struct location target = locate(world, SEGMENT_FILES, 3 * byte);
        target.position -= byte;
        damage_segment(world, target);
    }

    world_start(world);
    EXPECT_EQUAL(ack_all(world, "parcels"), 105 - (header_bytes + 1));
    EXPECT_EQUAL(describe(world, "parcels")->totals.corrupt, header_bytes + 1);
}

SCENARIO(damage_that_the_journal_can_repair_stops_the_broker_and_loses_nothing)
{
    /* No checkpoint may come between the write and the read. */
    world->options.store.checkpoint_interval_ms = HOUR_MS;
    world->options.store.journal_file_bytes = 512 * KIB;
    world->options.store.checkpoint_bytes = MIB;
    start_with_topic(world, "parcels", PLAIN);
    world_run_ms(world, SECOND_MS);
    produce(world, "parcels", 105);
    WORLD_AWAIT(world, world_store(world).write_buffer_bytes == 0);
    struct location target = locate(world, SEGMENT_FILES, 0);
    sim_disk_flip(&world->disk, target.path, target.position);

    request_await(request_consume(world, "parcels", (struct consume){.max = 1}));
    WORLD_AWAIT(world, world->has_stopped);
    EXPECT(strstr(world->failure.message, target.path) != NULL);
    world_kill(world);
    world->options.store.checkpoint_interval_ms = SECOND_MS;
    expect_nothing_lost(world);
}

SCENARIO(a_passing_error_is_not_taken_for_a_gap)
{
    store_and_lose_power(world);
    world_start(world);
    world->disk.flaky = (struct call_filter){CALL_OPEN | CALL_READ, SEGMENT_FILES};
    world->disk.flaky_percent = 100;
    request_await(request_browse(world, "parcels", (struct browse){.max = 100}));
    request_await(request_consume(world, "parcels", (struct consume){.max = 100}));
    EXPECT(world_store(world).read_failures_total > 0);

    sim_disk_heal(&world->disk);
    world_run_ms(world, 2 * SECOND_MS);
    EXPECT_EQUAL(ack_all(world, "parcels"), 105);
    EXPECT_EQUAL(describe(world, "parcels")->totals.corrupt, 0);
}

/* Puts `stand_in` in the place of a file, or removes it, and then puts the file back. */
static void expect_refusal_with(struct world *world, const char *lent_path,
                                const struct slice *stand_in, enum error_code code)
{
    struct sim_names *names = &world->disk.names;
    g_autofree char *path = g_strdup(lent_path);
    struct sim_file *original = sim_file_acquire(sim_names_find(names, path));
    sim_names_change(names, original, path, NULL);
    if (stand_in != NULL) {
        struct sim_file *file = sim_file_create();
        sim_file_write(file, 0, *stand_in);
        sim_names_change(names, file, NULL, path);
        sim_file_release(file);
    }

    struct error error = refusal_to_open(world);
    EXPECT_ERROR(&error, code, path);
    sim_names_change(names, original, NULL, path);
    sim_file_release(original);
    sim_names_lose_power(names, &world->sim, FATE_KEPT);
}

static struct slice contents(const struct world *world, const char *path)
{
    return buffer_slice(&sim_names_find(&world->disk.names, path)->cache);
}

static GString *copy_of(const struct world *world, const char *path)
{
    struct slice bytes = contents(world, path);
    return g_string_new_len(bytes.data, (gssize)bytes.size);
}

SCENARIO(any_missing_file_stops_the_start_and_is_named)
{
    store_and_lose_power(world);
    expect_refusal_with(world, locate(world, SEGMENT_FILES, 0).path, NULL, ERROR_CORRUPT);
    expect_refusal_with(world, STATE_FILES, NULL, ERROR_CORRUPT);
    g_autoptr(GPtrArray) journal = sim_names_match(&world->disk.names, JOURNAL_FILES);
    for (guint i = 0; i < journal->len; i++)
        expect_refusal_with(world, journal->pdata[i], NULL, ERROR_CORRUPT);
    expect_nothing_lost(world);
}

SCENARIO(a_segment_that_ends_before_its_checkpoint_is_noticed_at_the_start)
{
    store_and_lose_power(world);
    struct location last = locate(world, SEGMENT_FILES, 99);
    struct slice stump = slice_of(contents(world, last.path).data, last.position);
    expect_refusal_with(world, last.path, &stump, ERROR_CORRUPT);
    expect_nothing_lost(world);
}

SCENARIO(a_checkpoint_beyond_the_end_of_the_journal_is_noticed_at_the_start)
{
    start_with_topic(world, "parcels", PLAIN);
    g_autoptr(GString) early = copy_of(world, JOURNAL_FILES "0");
    produce(world, "parcels", 105);
    world_stop(world);

    struct slice stand_in = slice_of(early->str, early->len);
    expect_refusal_with(world, JOURNAL_FILES "0", &stand_in, ERROR_CORRUPT);
    expect_nothing_lost(world);
}

SCENARIO(a_checkpoint_that_the_journal_has_lapped_is_noticed_at_the_start)
{
    start_with_topic(world, "parcels", PLAIN);
    await_checkpoint(world);
    g_autoptr(GString) early = copy_of(world, STATE_FILES);
    produce(world, "parcels", 10000);
    world_stop(world);

    struct slice stand_in = slice_of(early->str, early->len);
    expect_refusal_with(world, STATE_FILES, &stand_in, ERROR_CORRUPT);
    world_start(world);
}

static void expect_newer_version_is_refused(struct world *world, const char *path)
{
    enum {
        VERSION_POSITION = 8,
        CHECKSUM_POSITION = FILE_HEADER_BYTES - 8,
    };
    g_autoptr(GString) bytes = copy_of(world, path);
    wire_store_u64(bytes->str + VERSION_POSITION, FORMAT_VERSION + 1);
    wire_store_u64(bytes->str + CHECKSUM_POSITION, XXH3_64bits(bytes->str, CHECKSUM_POSITION));
    struct slice stand_in = slice_of(bytes->str, bytes->len);
    expect_refusal_with(world, path, &stand_in, ERROR_NEWER_FORMAT);
}

SCENARIO(a_file_from_a_newer_release_stops_the_start_and_is_named)
{
    store_and_lose_power(world);
    expect_newer_version_is_refused(world, STATE_FILES);
    expect_newer_version_is_refused(world, JOURNAL_FILES "3");
    expect_nothing_lost(world);
}
