/* format.h: the values of `format` that assert. Any thread may call it. */
#pragma once

#include "base/slice.h"

#include <stdint.h>

struct format;

/* NULL for a name that asserts nothing. The result lasts for ever. */
const struct format *format_find(struct slice name);

const char *format_name(const struct format *format);

/* `text` is a decoded string: UTF-8, which may hold NUL. The time is linear in its size. */
bool format_check(const struct format *format, struct slice text);

/* The steps to pay before checking `text`. */
uint64_t format_steps(const struct format *format, struct slice text);
