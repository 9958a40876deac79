/* item_visitor.h: how the queue's structures show all of their saved form. */
#pragma once

#include "base/slice.h"

#include <stdint.h>

/* `saved` is lent for the call. */
typedef void item_visitor(void *context, uint64_t number, struct slice saved);
