/* pattern_reader.h: what the two halves of pattern_syntax.h share. pattern_syntax.c reads the
 * structure of a pattern, and pattern_character.c whatever matches one character. */
#pragma once

#include "schema/format_grammar.h"
#include "schema/pattern_syntax.h"

struct pattern_reader {
    struct slice rest;
    struct pattern_translation *out; /* NULL when only checking */
    const char *problem;
};

static inline bool pattern_reader_fail(struct pattern_reader *reader, const char *problem)
{
    reader->problem = problem;
    return false;
}

static inline void pattern_reader_emit(struct pattern_reader *reader, const char *text)
{
    if (reader->out != NULL)
        buffer_append(&reader->out->text, slice_of_string(text));
}

/* Reads a literal, a dot, an escape or a class. There must be something left. */
bool pattern_read_character(struct pattern_reader *reader);
