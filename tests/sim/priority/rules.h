/* rules.h: what time and each command do to a queue, stated apart from src/queue. Neither function
 * changes the picture that it is given, and the caller frees the one that it returns. */
#pragma once

#include "picture.h"

/* Adds what the broker may have done of its own accord, while no clock was past `peak_ms`. */
struct picture *rules_pass_time(const struct picture *before, double peak_ms);

/* The queue after a call that was decided within `now_ms`. One that failed is taken to have had all
 * of its effect. NULL if the answer cannot be; `objection` then says why. */
struct picture *rules_apply(const struct picture *before, const struct ranked_call *call,
                            struct interval now_ms, GString *objection);
