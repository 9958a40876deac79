/* digest.h: the form of a JSON value that a schema's digest is taken of. */
#pragma once

#include "schema/tree.h"

#include <glib.h>

/* The same bytes for equal values, and for no others. The caller frees them. */
GBytes *digest_form(const struct tree_node *value);
