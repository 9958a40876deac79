/* input.h: where a verb's payloads come from: its MESSAGE operand, --file, or standard input. */
#pragma once

#include "base/buffer.h"
#include "cli/call.h"

extern const struct flag input_flag_file;

struct input {
    int fd;
    const char *name;
    const struct stop *stop;
    struct buffer chunk; /* what was read last; empty at the end */
};

/* The operand at `index`, or NULL if the message is to be read, as "-" also asks. */
const char *input_message_operand(const struct call *call, size_t index);

/* Opens --file, or else standard input. `invitation` is shown to someone who has to type. The
 * caller closes `input`, even on failure. */
bool input_open(struct input *input, const struct call *call, const char *invitation,
                struct error *error);

/* Replaces `chunk`. */
bool input_read_chunk(struct input *input, struct error *error);

void input_close(struct input *input);

/* Appends all of a file, or for "-" of standard input. `noun` is what it is to hold: "a schema". */
bool input_read_file(const struct call *call, const char *path, const char *noun,
                     struct buffer *contents, struct error *error);

/* Appends the operand at `index`, or else all of the input, which must be fit for one message. */
bool input_read_message(const struct call *call, size_t index, struct buffer *payload,
                        struct error *error);
