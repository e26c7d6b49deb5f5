/* Streams a table's rows into the sink. Every line is read, refused, or plainly not data. */
#ifndef WARPQ_SERVER_FORMATS_TABLE_ROWS_H
#define WARPQ_SERVER_FORMATS_TABLE_ROWS_H

#include "server/formats/table_columns.h"

enum status table_rows_read(struct reading *reading, const struct table_layout *layout,
                            const struct table_columns *columns, struct error *err);

#endif
