/* secret_file.h: a file of one line that only its owner may read. These block, and their changes
 * are durable when they return. */
#pragma once

#include "base/error.h"

/* Whole or not at all. */
bool secret_file_write(const char *folder, const char *name, const char *line, struct error *error);

/* Sets `line` to NULL if there is no such file. The caller frees it with g_free. */
bool secret_file_read(const char *folder, const char *name, char **line, struct error *error);

/* A missing file is no error. */
bool secret_file_remove(const char *folder, const char *name, struct error *error);
