/* child_sink.h: the sink for a child topic on this node. The pump's target is the child's id. */
#pragma once

#include "broker/pump.h"

extern const struct pump_sink child_sink;
