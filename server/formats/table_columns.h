/* Decides which of a table's columns are read, by their names and the user's `columns`. */
#ifndef WARPQ_SERVER_FORMATS_TABLE_COLUMNS_H
#define WARPQ_SERVER_FORMATS_TABLE_COLUMNS_H

#include "server/formats/reader.h"
#include "server/formats/table_layout.h"

struct table_columns {
    char **names;  /* One a column, and then NULL. It is NULL if nothing names them. */
    size_t *picks; /* From 0, in the array's order. */
    size_t count;
    bool has_first; /* Whether the table's first column is among them. */
    bool is_whole;  /* Whether they are all of the table's, in its order. */
};

/* If the user's names are those in the first row of data, the layout makes that its header.
 * Release them after an error too. */
enum status columns_choose(struct table_columns *columns, struct reading *reading,
                           struct table_layout *layout, struct error *err);

/* Only gives them the names in the layout's header. */
enum status columns_name(struct table_columns *columns, struct reading *reading,
                         struct table_layout *layout, struct error *err);
void columns_forget_names(struct table_columns *columns);
void columns_release(struct table_columns *columns);

/* "column 2 ('mass')". The result lasts for the calling expression. */
struct column_label {
    char text[sizeof(struct excerpt) + 40];
};

struct column_label column_label(const struct table_columns *columns, size_t index);

#endif
