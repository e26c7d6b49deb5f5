/* An array as comma-separated numbers. A vector is one column with no header, unless a graph labels
 * it. */
#include <inttypes.h>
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

static uint64_t csv_cells(const struct export_run *run)
{
    return shape_elements(&run->array.shape);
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
    .count_units = csv_cells,
    .print = csv_print,
    .check = csv_check,
};

void export_csv_header(struct export_run *run)
{
    fputs(run->array.graph ? "vertex,value\n" : "index,value\n", run->out);
}

enum status export_csv_pair(struct export_run *run, uint64_t index, union scalar value,
                            struct error *err)
{
    if (run->array.graph) {
        const char *label = NULL;
        TRY(open_graph_label(run->array.graph, index, &label, err));
        open_graph_print_cell(run->array.graph, label, run->out);
    } else {
        fprintf(run->out, "%" PRIu64, index);
    }
    fputc(',', run->out);
    number_print(run->out, dtype_kind(run->array.shape.dtype), value);
    fputc('\n', run->out);
    return WQ_OK;
}

static enum status labelled_print(struct export_run *run, struct range cells, struct error *err)
{
    enum dtype dtype = run->array.shape.dtype;
    if (cells.first == 0)
        export_csv_header(run);
    char *buffer = alloc_zeroed(cells.count, dtype_size(dtype));
    enum status status = open_array_read(&run->array, cells, buffer, err);
    for (uint64_t i = 0; status == WQ_OK && i < cells.count; i++)
        status = export_csv_pair(run, cells.first + i, element_load(dtype, buffer, i), err);
    free(buffer);
    return status;
}

const struct export_format export_labelled_csv = {
    .name = "csv",
    .media_type = "text/csv",
    .piece_units = KIB(16),
    .count_units = csv_cells,
    .print = labelled_print,
};
