/* Reads any text. A table's first rows show how it is written, and the rest must then keep to it.
 */
#include "server/formats/edge_list.h"
#include "server/formats/matrix_market.h"
#include "server/formats/reader.h"
#include "server/formats/table_rows.h"
#include "server/formats/table_survey.h"

static enum status read_delimited(struct reading *reading, struct error *err)
{
    struct table_layout layout;
    struct table_columns columns = {0};
    TRY(import_check_array(reading->options, "a table", err));
    TRY(table_survey(reading, &layout, err));
    enum status status = columns_choose(&columns, reading, &layout, err);
    if (status == WQ_OK)
        status = table_rows_read(reading, &layout, &columns, err);
    columns_release(&columns);
    tally_warn(&layout.skipped, "line", "skipped above the data", reading->warnings);
    tally_warn(&layout.odd_header, "line", "read as the header, though it could be data",
               reading->warnings);
    tally_warn(&layout.odd_data, "line", "read as data, though it could be a header",
               reading->warnings);
    return status;
}

enum status table_read(struct reading *reading, struct error *err)
{
    struct lines lines;
    bool is_matrix = false;
    enum status status = lines_open(&lines, &reading->source, err);
    if (status == WQ_OK)
        status = matrix_market_find(&lines, &is_matrix, err);
    if (status == WQ_OK && is_matrix)
        status = matrix_market_read(reading, &lines, err);
    lines_close(&lines);
    if (status != WQ_OK || is_matrix)
        return status;
    return (reading->options->as == AS_GRAPH ? edge_list_read : read_delimited)(reading, err);
}
