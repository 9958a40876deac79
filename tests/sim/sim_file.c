#include "sim_file.h"

enum {
    SECTOR_BYTES = 512,
};

struct change {
    uint64_t position; /* for a truncation, the new size */
    char *bytes;       /* NULL for a truncation */
    size_t size;
};

static void resize(struct buffer *image, uint64_t size)
{
    if (size > image->size) {
        size_t extra = size - image->size;
        memset(buffer_extend(image, extra), 0, extra);
    }
    image->size = size;
}

static void apply(struct buffer *image, const struct change *change)
{
    if (change->bytes == NULL) {
        resize(image, change->position);
        return;
    }
    resize(image, MAX(image->size, change->position + change->size));
    memcpy(image->data + change->position, change->bytes, change->size);
}

static void apply_unsynced(struct sim_file *file, struct buffer *image)
{
    for (guint i = 0; i < file->unsynced->len; i++)
        apply(image, &g_array_index(file->unsynced, struct change, i));
}

static void clear_change(void *change)
{
    g_free(((struct change *)change)->bytes);
}

struct sim_file *sim_file_create(void)
{
    struct sim_file *file = g_rc_box_new0(struct sim_file);
    file->unsynced = g_array_new(false, false, sizeof(struct change));
    g_array_set_clear_func(file->unsynced, clear_change);
    return file;
}

struct sim_file *sim_file_acquire(struct sim_file *file)
{
    return g_rc_box_acquire(file);
}

static void clear_file(void *context)
{
    struct sim_file *file = context;
    buffer_free(&file->cache);
    buffer_free(&file->device);
    g_array_unref(file->unsynced);
}

void sim_file_release(void *file)
{
    g_rc_box_release_full(file, clear_file);
}

static void record(struct sim_file *file, struct change change)
{
    apply(&file->cache, &change);
    g_array_append_val(file->unsynced, change);
}

void sim_file_write(struct sim_file *file, uint64_t position, struct slice bytes)
{
    if (bytes.size > 0)
        record(file, (struct change){position, g_memdup2(bytes.data, bytes.size), bytes.size});
}

void sim_file_truncate(struct sim_file *file, uint64_t size)
{
    record(file, (struct change){.position = size});
}

void sim_file_sync(struct sim_file *file)
{
    apply_unsynced(file, &file->device);
    resize(&file->device, file->cache.size);
    g_array_set_size(file->unsynced, 0);
}

enum fate fate_choose(enum fate fate, struct sim *sim)
{
    static const enum fate fates[] = {FATE_KEPT, FATE_DROPPED, FATE_MIXED, FATE_MIXED};
    return fate == FATE_ANY ? fates[sim_below(sim, G_N_ELEMENTS(fates))] : fate;
}

bool fate_spares(enum fate fate, struct sim *sim)
{
    return fate == FATE_KEPT || (fate == FATE_MIXED && sim_chance(sim, 70));
}

static void garble(char *bytes, size_t size, struct sim *sim)
{
    sim_count(sim, TALLY_SECTOR_GARBLED);
    for (size_t i = sim_below(sim, size); i < size; i++)
        bytes[i] = (char)g_rand_int(sim->dice);
}

/* A write that grows the file may have its bytes land without the size, or the size without them.
 */
static void land_size(struct buffer *device, const struct change *change, struct sim *sim,
                      enum fate fate)
{
    uint64_t size = change->position + change->size;
    if (change->bytes != NULL && size <= device->size)
        return;
    if (fate_spares(fate, sim)) {
        resize(device, size);
        return;
    }
    sim_count(sim, TALLY_RESIZE_DROPPED);
    if (fate == FATE_MIXED && change->bytes != NULL)
        resize(device, sim_between(sim, device->size, size));
}

static void land_sectors(struct buffer *device, const struct change *change, struct sim *sim,
                         enum fate fate)
{
    uint64_t end = MIN(change->position + change->size, device->size);
    for (uint64_t start = change->position, next; start < end; start = next) {
        next = MIN(end, (start / SECTOR_BYTES + 1) * SECTOR_BYTES);
        bool whole = fate_spares(fate, sim);
        if (!whole && (fate == FATE_DROPPED || sim_chance(sim, 70))) {
            sim_count(sim, TALLY_SECTOR_DROPPED);
            continue;
        }
        memcpy(device->data + start, change->bytes + (start - change->position), next - start);
        if (!whole)
            garble(device->data + start, next - start, sim);
    }
}

/* A later write that lands while an earlier one does not is how reordering shows. */
static void land_unsynced(struct sim_file *file, struct sim *sim, enum fate fate)
{
    if (file->unsynced->len == 0)
        return;
    fate = fate_choose(fate, sim);
    for (guint i = 0; i < file->unsynced->len; i++) {
        const struct change *change = &g_array_index(file->unsynced, struct change, i);
        land_size(&file->device, change, sim, fate);
        land_sectors(&file->device, change, sim, fate);
    }
    g_array_set_size(file->unsynced, 0);
    file->diverged = true;
}

void sim_file_fail_sync(struct sim_file *file, struct sim *sim)
{
    land_unsynced(file, sim, FATE_ANY);
}

static void reload_cache(struct sim_file *file, uint64_t size)
{
    file->cache.size = 0;
    buffer_append(&file->cache, buffer_slice(&file->device));
    apply_unsynced(file, &file->cache);
    resize(&file->cache, size);
    file->diverged = false;
}

void sim_file_drop_cache(struct sim_file *file)
{
    if (file->diverged)
        reload_cache(file, file->cache.size);
}

void sim_file_lose_power(struct sim_file *file, struct sim *sim, enum fate fate)
{
    land_unsynced(file, sim, fate);
    if (file->diverged)
        reload_cache(file, file->device.size);
}

void sim_file_flip(struct sim_file *file, uint64_t position, uint8_t mask)
{
    if (position < file->cache.size)
        ((uint8_t *)file->cache.data)[position] ^= mask;
    if (position < file->device.size)
        ((uint8_t *)file->device.data)[position] ^= mask;
}
