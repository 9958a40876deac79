/* children.h: the flags of a link that `topic attach` and `topic add --parent` share. */
#pragma once

#include "cli/flag.h"

extern const struct flag children_flag_delay;
extern const struct flag children_flag_from;
extern const struct flag children_flag_filter;
