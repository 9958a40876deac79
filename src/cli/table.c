#include "cli/table.h"

#include "base/assert.h"
#include "cli/print.h"

#include <glib.h>
#include <stdio.h>

enum {
    MAX_COLUMNS = 12,
    COLUMN_GAP = 2,
};

struct table {
    const char *layout;
    size_t columns;
    size_t widths[MAX_COLUMNS];
    GPtrArray *cells; /* row by row */
};

static size_t display_width(const char *text)
{
    size_t width = 0;
    for (; *text != '\0'; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        if (!g_unichar_iszerowidth(character))
            width += g_unichar_iswide(character) ? 2 : 1;
    }
    return width;
}

struct table *table_create(const char *layout)
{
    struct table *table = g_new0(struct table, 1);
    table->layout = layout;
    table->columns = strlen(layout);
    ASSERT(table->columns > 0 && table->columns <= MAX_COLUMNS);
    table->cells = g_ptr_array_new_with_free_func(g_free);
    return table;
}

void table_add_row(struct table *table, const char *const *texts)
{
    ASSERT(g_strv_length((char **)texts) == table->columns);
    for (size_t column = 0; column < table->columns; column++) {
        char *cell = print_escape(slice_of_string(texts[column]));
        table->widths[column] = MAX(table->widths[column], display_width(cell));
        g_ptr_array_add(table->cells, cell);
    }
}

static void render_row(const struct table *table, char *const *cells, struct buffer *out)
{
    size_t owed = 0; /* spaces, held back so that no line ends with them */
    for (size_t column = 0; column < table->columns; column++) {
        size_t padding = table->widths[column] - display_width(cells[column]);
        size_t before = table->layout[column] == '>' ? padding : 0;
        owed += before;
        if (cells[column][0] != '\0') {
            buffer_printf(out, "%*s%s", (int)owed, "", cells[column]);
            owed = 0;
        }
        owed += padding - before + COLUMN_GAP;
    }
    buffer_append_byte(out, '\n');
}

void table_render(struct table *table, struct buffer *out)
{
    for (size_t first = 0; first < table->cells->len; first += table->columns)
        render_row(table, (char *const *)&table->cells->pdata[first], out);
    g_ptr_array_unref(table->cells);
    g_free(table);
}

void table_print(struct table *table)
{
    struct buffer text = {0};
    table_render(table, &text);
    printf("%.*s", SLICE_FORMAT(buffer_slice(&text)));
    buffer_free(&text);
}
