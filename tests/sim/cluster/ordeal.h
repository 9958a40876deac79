/* ordeal.h: one random run of a cluster: rounds of faults under traffic, and then the ending. */
#pragma once

#include "fleet.h"

void ordeal_run(struct fleet *fleet);
