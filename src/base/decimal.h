/* decimal.h: whole numbers in text that has no terminator. */
#pragma once

#include "base/slice.h"

#include <stdint.h>

/* Takes one or more digits and nothing else, up to INT64_MAX. */
bool decimal_parse(struct slice text, uint64_t *number);
