/* grants.h: a user's grants as people write them, "produce:orders,jobs-*", and as the API does. */
#pragma once

#include "base/error.h"

#include <jansson.h>

/* A new list from `texts`, which ends with NULL and may be NULL. "none" adds nothing. The server
 * judges the patterns. Returns NULL and fills `error` on failure. */
json_t *grants_from_texts(char *const *texts, struct error *error);

/* A list's grants with spaces between them, or "none". The caller frees it. */
char *grants_to_text(const json_t *list);
