#include "store/kept_files.h"

#include "store/parts.h"

enum {
    /* A small part of the descriptors that connections leave free. */
    MAX_KEPT_FILES = 64,
};

static bool make_room(struct kept_files *kept)
{
    if (kept->count < MAX_KEPT_FILES)
        return true;
    struct segment *oldest = CONTAINER_OF(list_first(&kept->segments), struct segment, in_kept);
    if (oldest->pins > 0)
        return false;
    kept_files_release(oldest);
    return true;
}

bool kept_files_admit(struct segment *segment)
{
    struct kept_files *kept = &segment->store->kept_files;
    if (link_is_listed(&segment->in_kept))
        link_remove(&segment->in_kept);
    else if (make_room(kept))
        kept->count++;
    else
        return false;
    list_append(&kept->segments, &segment->in_kept);
    return true;
}

struct disk_file *kept_files_open(struct segment *segment, struct error *error)
{
    struct disk_file *file = g_atomic_pointer_get(&segment->kept_file);
    if (file != NULL)
        return file;
    file = disk_open(segment->store->disk, segment->path, DISK_EXISTING, error);
    if (file == NULL || g_atomic_pointer_compare_and_exchange(&segment->kept_file, NULL, file))
        return file;
    disk_close(file); /* another job was first */
    return g_atomic_pointer_get(&segment->kept_file);
}

void kept_files_release(struct segment *segment)
{
    if (!link_is_listed(&segment->in_kept))
        return;
    ASSERT(segment->pins == 0);
    link_remove(&segment->in_kept);
    segment->store->kept_files.count--;
    disk_close(g_steal_pointer(&segment->kept_file));
}
