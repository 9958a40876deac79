/* display.h: messages on standard output, with an exact count of those that got there. */
#pragma once

#include "cli/call.h"
#include "cli/incoming.h"

extern const struct flag display_flag_raw;
extern const struct flag display_flag_no_newline;

enum display_style {
    DISPLAY_TEXT,    /* where and when it was stored, its key, and its printable payload */
    DISPLAY_PAYLOAD, /* its printable payload: --raw on a terminal */
    DISPLAY_BYTES,   /* its exact payload */
    DISPLAY_BARE,    /* the same, and no newline after it */
    DISPLAY_JSON,
};

struct display {
    enum display_style style;
    const struct stop *stop;
    size_t max_write_bytes; /* as much as cannot block once poll(2) allows a write */

    /* The batch in hand. */
    struct buffer text;
    size_t written_bytes;
    GArray *ends;   /* of size_t: where each message ends in `text` */
    size_t printed; /* messages that are written to their last byte */
};

enum display_result {
    DISPLAY_DONE,
    DISPLAY_SLOW, /* the time is up; flush again */
    DISPLAY_STOPPED,
    DISPLAY_FAILED,
};

bool display_choose_style(const struct call *call, enum display_style *style, struct error *error);

/* Takes the style from the call's flags. From here on, a closed pipe counts as a stop. The caller
 * closes `display`, even on failure. */
bool display_open(struct display *display, const struct call *call, struct error *error);

/* What to add to a query so that the answer suits the style. */
const char *display_query(const struct display *display);

/* Makes these the batch in hand. */
void display_load(struct display *display, const struct incoming_message *messages, size_t count);

/* Writes the batch in hand. A stop takes effect between messages, unless the reader is stuck.
 * `timeout_ms` may be NEVER. */
enum display_result display_flush(struct display *display, uint64_t timeout_ms,
                                  struct error *error);

void display_close(struct display *display);

/* Appends a message's line. */
void display_append(struct buffer *out, enum display_style style,
                    const struct incoming_message *message);
