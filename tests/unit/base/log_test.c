#include "base/log.h"

#include "base/text.h"
#include "unit/test.h"

#include <glib.h>
#include <jansson.h>

/* What a logger at level warn writes for one message. The caller frees it. */
static char *logged(enum log_format format, enum log_level level, const char *message)
{
    char *text = NULL;
    size_t size = 0;
    struct logger logger = {open_memstream(&text, &size), LOG_WARN, format};
    log_write(&logger, level, "%s", message);
    fclose(logger.stream);
    return text;
}

TEST(printable_text_keeps_letters_and_shows_everything_else_as_hex)
{
    struct buffer out = {0};
    text_append_printable(&out, SLICE("caf\xc3\xa9\x1b[2J\0\n\xc2\x9b\xe2\x80\xa8\xff\xe2\x82"));
    EXPECT_TEXT(buffer_slice(&out),
                "caf\xc3\xa9\\x1b[2J\\x00\\x0a\\xc2\\x9b\\xe2\\x80\\xa8\\xff\\xe2\\x82");
    buffer_free(&out);
}

TEST(printable_text_cannot_turn_the_line_around)
{
    struct buffer out = {0};
    text_append_printable(&out, slice_of((char[]){'\xe2', '\x80', '\xae'}, 3));
    EXPECT_TEXT(buffer_slice(&out), "\\xe2\\x80\\xae");
    buffer_free(&out);
}

TEST(a_message_below_the_level_is_not_logged)
{
    g_autofree char *text = logged(LOG_TEXT, LOG_INFO, "quiet");
    assert_string_equal(text, "");
}

TEST(a_message_cannot_forge_a_second_line)
{
    g_autofree char *text = logged(LOG_TEXT, LOG_WARN, "one\ntwo");
    EXPECT(g_str_has_suffix(text, "Z warn  one\\x0atwo\n"));
}

TEST(a_json_line_is_valid_whatever_it_quotes)
{
    g_autofree char *text = logged(LOG_JSON, LOG_ERROR, "\"\xff");
    json_t *line = json_loads(text, 0, NULL);
    assert_string_equal(json_string_value(json_object_get(line, "level")), "error");
    assert_string_equal(json_string_value(json_object_get(line, "message")), "\"\\xff");
    json_decref(line);
}
