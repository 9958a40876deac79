/* options.h: the flags that say when a message is due and what travels with it. */
#pragma once

#include "cli/call.h"
#include "cli/format.h"
#include "cli/outgoing.h"

#include <jansson.h>

extern const struct flag options_flag_key;
extern const struct flag options_flag_delay;
extern const struct flag options_flag_at;
extern const struct flag options_flag_ttl;
extern const struct flag options_flag_header;

#define OPTIONS_FLAGS &options_flag_delay, &options_flag_at, &options_flag_ttl, &options_flag_header

/* Sets the key, timing and time to live of `envelope`, which then points into `call`. */
bool options_read(const struct call *call, struct envelope *envelope, struct error *error);

/* The NAME=VALUE pairs of a flag, as a new object that may be empty. NULL on failure. */
json_t *options_read_pairs(const struct call *call, const struct flag *flag, struct error *error);

/* ", due in 10m" and the like, to end a sentence with. Empty if the topic decides. */
struct formatted options_describe_timing(const struct envelope *envelope);
