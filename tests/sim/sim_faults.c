#include "sim_faults.h"

#include <errno.h>
#include <inttypes.h>

static bool matches(struct call_filter filter, enum disk_call call, const char *path)
{
    return (filter.calls & call) != 0 &&
           (filter.prefix == NULL || g_str_has_prefix(path, filter.prefix));
}

bool faults_ignore(const struct sim_disk *disk, enum disk_call call, const char *path)
{
    return disk->is_serving && matches(disk->ignored, call, path);
}

static enum verdict spring_trap(struct sim_disk *disk, enum disk_call call, const char *path)
{
    enum trap_effect effect = disk->trap.effect;
    disk->trap = (struct trap){0};
    if (effect == TRAP_FAIL) {
        sim_trace(disk->sim, "  a call on %s fails", path);
        disk->injected_failures++;
        disk->grave_failures++;
        return VERDICT_FAIL;
    }

    sim_trace(disk->sim, "  the process dies in a call on %s", path);
    sim_count(disk->sim, TALLY_CRASH_IN_OPERATION);
    disk->is_dead = true;
    if (effect == TRAP_CRASH_BEFORE || sim_chance(disk->sim, 40))
        return VERDICT_REFUSE;
    return call == CALL_WRITE && sim_chance(disk->sim, 50) ? VERDICT_FAIL : VERDICT_PROCEED;
}

static enum verdict draw_verdict(struct sim_disk *disk, enum disk_call call, const char *path)
{
    if (disk->is_dead)
        return VERDICT_REFUSE;
    disk->calls_on_loop += !disk->runtime->in_job;
    bool is_sync = call == CALL_SYNC || call == CALL_SYNC_DIRECTORY;
    disk->sim->now_us += is_sync ? sim_between(disk->sim, 1, disk->max_sync_us) : 2;

    if (matches(disk->trap.filter, call, path) && disk->trap.spared-- == 0)
        return spring_trap(disk, call, path);
    if (matches(disk->flaky, call, path) && sim_chance(disk->sim, disk->flaky_percent)) {
        sim_trace(disk->sim, "  a call on %s meets a passing error", path);
        sim_count(disk->sim, TALLY_PASSING_ERROR);
        disk->injected_failures++;
        /* A serving broker reads its journal only to verify a write. */
        disk->grave_failures += disk->is_serving && g_str_has_prefix(path, JOURNAL_FILES);
        return VERDICT_REFUSE;
    }
    return VERDICT_PROCEED;
}

enum verdict faults_judge(struct sim_disk *disk, enum disk_call call, const char *path,
                          struct error *error)
{
    enum verdict verdict = draw_verdict(disk, call, path);
    if (verdict == VERDICT_PROCEED)
        return verdict;
    error_set_errno(error, EIO, "%s", path);
    if (call == CALL_SYNC_DIRECTORY && verdict == VERDICT_REFUSE && !disk->is_dead)
        error->code = ERROR_BUSY;
    return verdict;
}

void sim_disk_keep_flip(struct sim_disk *disk)
{
    g_clear_pointer(&disk->flip.file, sim_file_release);
}

void faults_overwrite_flip(struct sim_disk *disk, const struct sim_file *file, uint64_t start,
                           uint64_t end)
{
    if (disk->flip.file == file && start <= disk->flip.position && disk->flip.position < end)
        sim_disk_keep_flip(disk);
}

void sim_disk_heal(struct sim_disk *disk)
{
    sim_trace(disk->sim, "the disk is healthy");
    disk->capacity_bytes = NEVER;
    disk->trap = (struct trap){0};
    disk->flaky = (struct call_filter){0};
}

void sim_disk_flip(struct sim_disk *disk, const char *path, uint64_t position)
{
    sim_disk_keep_flip(disk);
    struct sim_file *file = sim_names_find(&disk->names, path);
    uint8_t mask = (uint8_t)(1U << sim_below(disk->sim, 8));
    sim_trace(disk->sim, "bit %#x of %s at %" PRIu64 " flips", mask, path, position);
    disk->flip = (struct flip){sim_file_acquire(file), position, mask};
    sim_file_flip(file, position, mask);
}

void sim_disk_unflip(struct sim_disk *disk)
{
    if (disk->flip.file != NULL)
        sim_file_flip(disk->flip.file, disk->flip.position, disk->flip.mask);
    sim_disk_keep_flip(disk);
}
