/* story.h: directed stories of a cluster, each named for the promise that it checks. One runs under
 * several seeds, and the tracker checks every answer in it. It begins with no hosts, and the ending
 * follows it. */
#pragma once

#include "ending.h"
#include "inside.h"

#include "sim/runner.h"

#define STORY(name) RUNNER_SCENARIO(name, struct fleet, fleet)
