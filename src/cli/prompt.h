/* prompt.h: asking the person at the terminal. */
#pragma once

#include "base/error.h"

/* The first line of standard input, unseen if it is typed. The caller frees it. */
char *prompt_password(struct error *error);

/* Fails unless the answer is yes. With no terminal to ask on, it refuses and points to --force. */
bool prompt_confirm(const char *question, struct error *error);
