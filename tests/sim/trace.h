/* trace.h: commands and their answers as lines of the verbose trace. */
#pragma once

#include "sim.h"

#include "broker/command.h"

/* A payload carries its number in its second four bytes. */
enum {
    TRACE_NUMBER_START = 4,
    TRACE_NUMBER_END = 8,
};

/* `mark` says which way it goes, and `number` pairs a command with its answer. */
void trace_command(const struct sim *sim, const char *mark, uint64_t number,
                   const struct command *command);
