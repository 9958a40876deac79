#include "sim_names.h"

struct name_change {
    struct sim_file *file;
    char *from;
    char *to;
};

static int compare_paths(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
    return strcmp(left, right);
}

static void drop_cached_name(void *file)
{
    ((struct sim_file *)file)->names--;
    sim_file_release(file);
}

void sim_names_init(struct sim_names *names)
{
    *names = (struct sim_names){
        .cached = g_tree_new_full(compare_paths, NULL, g_free, drop_cached_name),
        .durable = g_tree_new_full(compare_paths, NULL, g_free, sim_file_release),
    };
}

static void free_change(void *context)
{
    g_autofree struct name_change *change = context;
    sim_file_release(change->file);
    g_free(change->from);
    g_free(change->to);
}

void sim_names_free(struct sim_names *names)
{
    g_queue_clear_full(&names->unsynced, free_change);
    g_tree_unref(names->cached);
    g_tree_unref(names->durable);
}

struct sim_file *sim_names_find(const struct sim_names *names, const char *path)
{
    return g_tree_lookup(names->cached, path);
}

bool sim_names_has_directory(const struct sim_names *names, const char *path)
{
    const struct sim_file *file = sim_names_find(names, path);
    return file != NULL ? file->is_directory : g_str_equal(path, ".");
}

static GPtrArray *match(GTree *tree, const char *prefix)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    for (GTreeNode *node = g_tree_lower_bound(tree, prefix);
         node != NULL && g_str_has_prefix(g_tree_node_key(node), prefix);
         node = g_tree_node_next(node))
        g_ptr_array_add(paths, g_strdup(g_tree_node_key(node)));
    return paths;
}

GPtrArray *sim_names_match(const struct sim_names *names, const char *prefix)
{
    return match(names->cached, prefix);
}

bool path_is_in(const char *path, const char *directory)
{
    g_autofree char *parent = g_path_get_dirname(path);
    return g_str_equal(parent, directory);
}

static void apply(GTree *tree, const struct name_change *change)
{
    if (change->from != NULL && g_tree_lookup(tree, change->from) == change->file)
        g_tree_remove(tree, change->from);
    if (change->to != NULL)
        g_tree_insert(tree, g_strdup(change->to), sim_file_acquire(change->file));
}

void sim_names_change(struct sim_names *names, struct sim_file *file, const char *from,
                      const char *to)
{
    struct name_change *change = g_new(struct name_change, 1);
    *change = (struct name_change){sim_file_acquire(file), g_strdup(from), g_strdup(to)};
    g_queue_push_tail(&names->unsynced, change);
    file->names += to != NULL;
    apply(names->cached, change);
}

void sim_names_sync(struct sim_names *names, const char *directory)
{
    for (guint left = names->unsynced.length; left > 0; left--) {
        struct name_change *change = g_queue_pop_head(&names->unsynced);
        if (path_is_in(change->to != NULL ? change->to : change->from, directory)) {
            apply(names->durable, change);
            free_change(change);
        } else {
            g_queue_push_tail(&names->unsynced, change);
        }
    }
}

void sim_names_init_copy(struct sim_names *copy, const struct sim_names *names)
{
    sim_names_init(copy);
    g_autoptr(GPtrArray) paths = sim_names_match(names, "");
    for (guint i = 0; i < paths->len; i++) {
        const struct sim_file *original = sim_names_find(names, paths->pdata[i]);
        struct sim_file *file = sim_file_create();
        file->is_directory = original->is_directory;
        sim_file_write(file, 0, buffer_slice(&original->cache));
        sim_file_sync(file);
        sim_names_change(copy, file, NULL, paths->pdata[i]);
        sim_file_release(file);
        g_autofree char *parent = g_path_get_dirname(paths->pdata[i]);
        sim_names_sync(copy, parent);
    }
}

static void land_unsynced(struct sim_names *names, struct sim *sim, enum fate fate)
{
    for (struct name_change *change; (change = g_queue_pop_head(&names->unsynced)) != NULL;) {
        if (fate_spares(fate, sim))
            apply(names->durable, change);
        else
            sim_count(sim, TALLY_NAME_DROPPED);
        free_change(change);
    }
}

void sim_names_lose_power(struct sim_names *names, struct sim *sim, enum fate fate)
{
    land_unsynced(names, sim, fate_choose(fate, sim));
    g_tree_remove_all(names->cached);

    /* A directory sorts before what it holds, and takes all of that with it if it is lost. */
    g_autoptr(GPtrArray) paths = match(names->durable, "");
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        g_autofree char *parent = g_path_get_dirname(path);
        if (!sim_names_has_directory(names, parent)) {
            g_tree_remove(names->durable, path);
            continue;
        }
        struct sim_file *file = g_tree_lookup(names->durable, path);
        sim_file_lose_power(file, sim, fate);
        file->names++;
        g_tree_insert(names->cached, g_strdup(path), sim_file_acquire(file));
    }
}
