/* sim_names.h: a simulated disk's directories, as the cache shows them and as the device holds
 * them. */
#pragma once

#include "sim_file.h"

struct sim_names {
    GTree *cached;   /* path to struct sim_file */
    GTree *durable;  /* the same, as of each directory's last sync */
    GQueue unsynced; /* the changes that lead from `durable` to `cached` */
};

void sim_names_init(struct sim_names *names);
void sim_names_free(struct sim_names *names);

/* A backup: what the cache shows at this instant, all of it durable. */
void sim_names_init_copy(struct sim_names *copy, const struct sim_names *names);

/* NULL if there is none. */
struct sim_file *sim_names_find(const struct sim_names *names, const char *path);

/* Whether `path` is a directory. The data folder, ".", always is. */
bool sim_names_has_directory(const struct sim_names *names, const char *path);

/* The paths of files and directories that begin with `prefix`, in order. The array owns them. */
GPtrArray *sim_names_match(const struct sim_names *names, const char *prefix);

/* One atomic change: `from` stops naming `file` and `to` starts to. Either may be NULL. */
void sim_names_change(struct sim_names *names, struct sim_file *file, const char *from,
                      const char *to);

void sim_names_sync(struct sim_names *names, const char *directory);

/* Also strikes every file that is left. */
void sim_names_lose_power(struct sim_names *names, struct sim *sim, enum fate fate);

bool path_is_in(const char *path, const char *directory);
