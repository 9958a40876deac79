/* table.h: text in aligned columns. Cells are made printable. */
#pragma once

#include "base/buffer.h"

struct table;

/* `layout` has a character for each column: '<' aligns it left, and '>' right. */
struct table *table_create(const char *layout);

/* Copies a string for each column. */
#define TABLE_ADD_ROW(table, ...) table_add_row(table, (const char *const[]){__VA_ARGS__, NULL})
void table_add_row(struct table *table, const char *const *texts);

/* Both free `table`. */
void table_render(struct table *table, struct buffer *out);
void table_print(struct table *table);
