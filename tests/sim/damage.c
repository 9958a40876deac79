#include "damage.h"

enum {
    /* The fixed fields, and the sizes of a short key and of no optional fields. */
    RECORD_HEADER_BYTES = 25 + 1 + 1,
};

static GTreeNode *within(GTreeNode *node, const char *prefix)
{
    return node != NULL && g_str_has_prefix(g_tree_node_key(node), prefix) ? node : NULL;
}

static GTreeNode *first_file(const struct world *world, const char *prefix)
{
    return within(g_tree_lower_bound(world->disk.names.cached, prefix), prefix);
}

static struct slice contents(GTreeNode *node)
{
    return buffer_slice(&((struct sim_file *)g_tree_node_value(node))->cache);
}

struct location damage_find(const struct world *world, const char *prefix, struct slice wanted)
{
    for (GTreeNode *node = first_file(world, prefix); node != NULL;
         node = within(g_tree_node_next(node), prefix)) {
        struct slice bytes = contents(node);
        const char *found =
            bytes.size == 0 ? NULL : memmem(bytes.data, bytes.size, wanted.data, wanted.size);
        if (found != NULL)
            return (struct location){g_tree_node_key(node), (uint64_t)(found - bytes.data)};
    }
    return (struct location){0};
}

struct location damage_locate(const struct world *world, const char *prefix,
                              const struct model_message *message)
{
    return damage_find(world, prefix, slice_of(message->payload.data, message->payload.size));
}

bool damage_is_on_device(const struct world *world, const struct model_message *message)
{
    for (GTreeNode *node = first_file(world, ""); node != NULL; node = g_tree_node_next(node)) {
        const struct buffer *device = &((struct sim_file *)g_tree_node_value(node))->device;
        if (device->size > 0 && memmem(device->data, device->size, message->payload.data,
                                       MODEL_MIN_PAYLOAD_BYTES) != NULL)
            return true;
    }
    return false;
}

struct location damage_draw(struct world *world, const char *prefix)
{
    struct location target = {0};
    uint64_t total_bytes = 0;
    for (GTreeNode *node = first_file(world, prefix); node != NULL;
         node = within(g_tree_node_next(node), prefix)) {
        size_t size = contents(node).size;
        total_bytes += size;
        if (size > 0 && sim_below(&world->sim, total_bytes) < size)
            target = (struct location){g_tree_node_key(node), sim_below(&world->sim, size)};
    }
    return target;
}

uint64_t damage_header_bytes(const struct model_message *message)
{
    return RECORD_HEADER_BYTES + message->key.size;
}

/* The message whose payload, or as much of it as was written, starts `bytes`. */
static struct model_message *message_at(const struct world *world, struct slice bytes)
{
    struct model_message *message = model_identify(&world->model, bytes);
    bool is_intact = message != NULL && memcmp(bytes.data, message->payload.data,
                                               MIN(bytes.size, message->payload.size)) == 0;
    return is_intact ? message : NULL;
}

static void flip_for_good(struct world *world, struct location target)
{
    world->may_fail = true; /* if the journal still has the record, a restart is the repair */
    sim_count(&world->sim, TALLY_SEGMENT_FLIP);
    sim_disk_flip(&world->disk, target.path, target.position);
    sim_disk_keep_flip(&world->disk);
}

void damage_segment(struct world *world, struct location target)
{
    struct slice bytes = buffer_slice(&sim_names_find(&world->disk.names, target.path)->cache);
    for (size_t start = 0; start < bytes.size; start++) {
        struct model_message *message = message_at(world, slice_after(bytes, start));
        if (message == NULL)
            continue;
        message->topic->is_damaged = true;
        if (start <= target.position + damage_header_bytes(message) &&
            target.position < start + message->payload.size)
            message->is_excused = true;
    }
    flip_for_good(world, target);
}

/* A payload ends its record, so the one that is hit is the first to end past the bit. */
void damage_parcel(struct world *world, struct location target)
{
    struct slice bytes = buffer_slice(&sim_names_find(&world->disk.names, target.path)->cache);
    for (size_t start = 0; start < bytes.size; start++) {
        struct parcel *parcel = ledger_identify(world->ledger, slice_after(bytes, start));
        if (parcel == NULL || start + parcel->payload.size <= target.position)
            continue;
        parcel->is_damaged = true;
        world->ledger->has_damage = true;
        sim_count(&world->sim, TALLY_PARCEL_DAMAGED);
        flip_for_good(world, target);
        return;
    }
}
