/* An array as comma-separated numbers, with no header. A vector is one column. */
#include <stdlib.h>

#include "proto/base.h"
#include "proto/element.h"
#include "server/formats/export.h"
#include "server/formats/number_text.h"

static enum status csv_check(const struct shape *shape, struct error *err)
{
    if (shape->ndim > 2)
        return FAIL(err, WQ_INVALID,
                    "csv holds at most two dimensions, and this array has shape %s; "
                    "ask for npy or json",
                    shape_format(shape).text);
    return WQ_OK;
}

static enum status csv_print(struct export_run *run, struct range cells, struct error *err)
{
    enum dtype dtype = run->array.shape.dtype;
    uint64_t columns = shape_row_elements(&run->array.shape);
    char *buffer = alloc_zeroed(cells.count, dtype_size(dtype));
    enum status status = open_array_read(&run->array, cells, buffer, err);
    for (uint64_t i = 0; status == WQ_OK && i < cells.count; i++) {
        number_print(run->out, dtype_kind(dtype), element_load(dtype, buffer, i));
        fputc((cells.first + i + 1) % columns ? ',' : '\n', run->out);
    }
    free(buffer);
    return status;
}

const struct export_format export_csv = {
    .name = "csv",
    .media_type = "text/csv",
    .piece_units = KIB(64),
    .count_units = shape_elements,
    .print = csv_print,
    .check = csv_check,
};
