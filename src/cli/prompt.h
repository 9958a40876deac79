/* prompt.h: asking the person at the terminal. */
#pragma once

#include "base/error.h"

/* The next line of standard input, without its ending. Someone who types it is shown `invitation`,
 * and not the line. The caller frees it. */
char *prompt_password(const char *invitation, struct error *error);

/* The same, but a typed one is asked for twice. */
char *prompt_new_password(struct error *error);

/* Fails unless the answer is yes. With no terminal to ask on, it refuses and points to --force. */
bool prompt_confirm(const char *question, struct error *error);
