/* joining.h: one question from a node that wants to join, and its answer, at both ends. */
#pragma once

#include "cluster/link/connection.h"

void joining_accept(struct connection *connection);
