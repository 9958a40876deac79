/* complete.h: the answer to a shell's `dray __complete WORD...`, whose last word is unfinished. */
#pragma once

#include "base/buffer.h"

#define COMPLETE_COMMAND "__complete"

/* The whole answer when the shell should offer file names. */
#define COMPLETE_FILES ":files"

/* Appends a line for each candidate: the word, and then perhaps a tab and what it means. */
void complete_words(char *const *words, struct buffer *out);
