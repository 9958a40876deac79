/* help.h: help pages, made from the descriptions of verbs and flags. */
#pragma once

#include "cli/outline.h"

/* The page for as much of a verb as `outline` names. */
void help_print(const struct outline *outline);

/* Adds the verb's usage and an example below `error`, and returns false. */
bool help_advise_usage(const struct verb *verb, struct error *error);
