/* payloads.h: the JSON objects that a run sends in turn. Each function returns one or more GStrings
 * that start with '{', in an array that frees them. */
#pragma once

#include <glib.h>

/* The same orders on every call, of about 256 bytes once they are numbered. */
GPtrArray *payloads_invent(void);

/* The lines of a file, less the blank ones. Fails the run if one is not a JSON object. */
GPtrArray *payloads_read(const char *path);
