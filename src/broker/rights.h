/* rights.h: what each command needs of its caller. The catalog checks changes to itself, and
 * whatever moves messages to another topic checks for that topic too. */
#pragma once

#include "broker/command.h"

#define EVERY_USER UINT64_MAX

/* Fills the command's error if its caller may not give it. */
bool rights_check(struct command *command);

bool rights_check_produce(const struct command *command, struct slice topic, struct error *error);

/* Ends the user's commands that have yet to have an effect, if they are no longer allowed. */
void rights_review(struct broker *broker, uint64_t user_id);
