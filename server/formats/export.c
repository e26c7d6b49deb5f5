#include "server/formats/export.h"

#include <inttypes.h>
#include <stdlib.h>

#include "proto/base.h"
#include "proto/element.h"
#include "proto/names.h"
#include "proto/npy.h"
#include "server/formats/export_memory.h"
#include "server/formats/json_values.h"

enum { MAX_EMPTY_LISTS = 1 << 26 };

/* NumPy has no bfloat16, and float32 holds it exactly. */
static struct shape shape_handed_out(const struct shape *stored)
{
    struct shape shape = *stored;
    if (shape.dtype == DTYPE_BFLOAT16)
        shape.dtype = DTYPE_FLOAT32;
    return shape;
}

/* `to` has room for the elements as they are handed out. */
static enum status read_elements(const struct open_array *array, struct range elements, void *to,
                                 struct error *err)
{
    TRY(open_array_read(array, elements, to, err));
    if (array->shape.dtype == DTYPE_BFLOAT16) /* From the end, as they grow in place. */
        for (uint64_t i = elements.count; i-- > 0;)
            element_store(DTYPE_FLOAT32, to, i, element_load(DTYPE_BFLOAT16, to, i));
    return WQ_OK;
}

static uint64_t npy_size(const struct export_run *run)
{
    struct shape shape = shape_handed_out(&run->array.shape);
    return npy_header_for(&shape).size + shape_bytes(&shape);
}

static enum status npy_print(struct export_run *run, struct range bytes, struct error *err)
{
    const struct open_array *array = &run->array;
    FILE *out = run->out;
    struct shape shape = shape_handed_out(&array->shape);
    struct npy_header header = npy_header_for(&shape);
    uint64_t end = range_end(bytes);
    if (bytes.first < header.size)
        fwrite(header.bytes + bytes.first, 1, min_u64(end, header.size) - bytes.first, out);
    if (end <= header.size)
        return WQ_OK;

    size_t size = dtype_size(shape.dtype);
    uint64_t from = max_u64(bytes.first, header.size) - header.size;
    uint64_t to = end - header.size;
    struct range elements = {from / size, divide_up(to, size) - from / size};
    char *buffer = alloc_zeroed(elements.count, size);
    enum status status = read_elements(array, elements, buffer, err);
    fwrite(buffer + from % size, 1, to - from, out);
    free(buffer);
    return status;
}

/* An array without elements takes no room, whatever its other extents are. */
static enum status values_check(const struct shape *shape, struct error *err)
{
    if (shape_elements(shape) == 0 && json_values_cells(shape) > MAX_EMPTY_LISTS)
        return FAIL(err, WQ_INVALID,
                    "as json, shape %s is %" PRIu64
                    " empty lists, and the limit is %d; ask for npy",
                    shape_format(shape).text, json_values_cells(shape), MAX_EMPTY_LISTS);
    return WQ_OK;
}

static uint64_t values_cells(const struct export_run *run)
{
    return json_values_cells(&run->array.shape);
}

static enum status values_print(struct export_run *run, struct range cells, struct error *err)
{
    const struct open_array *array = &run->array;
    FILE *out = run->out;
    struct shape shape = shape_handed_out(&array->shape);
    if (cells.first == 0) {
        fputc('{', out);
        json_shape_print(out, &array->shape);
        fputs(",\"values\":", out);
    }
    char *buffer = alloc_zeroed(cells.count, dtype_size(shape.dtype));
    enum status status =
        shape_elements(&shape) > 0 ? read_elements(array, cells, buffer, err) : WQ_OK;
    json_values_print(out, &shape, buffer, cells);
    free(buffer);
    if (range_end(cells) == json_values_cells(&shape))
        fputs("}\n", out);
    return status;
}

static const struct export_format export_npy = {
    .name = "npy",
    .media_type = "application/octet-stream",
    .units_are_bytes = true,
    .piece_units = MIB(1),
    .count_units = npy_size,
    .print = npy_print,
};

static const struct export_format export_json = {
    .name = "json",
    .media_type = "application/json",
    .piece_units = KIB(64),
    .count_units = values_cells,
    .print = values_print,
    .check = values_check,
};

static const struct export_format *const formats[] = {&export_npy, &export_json, &export_csv,
                                                      &export_png};

enum status export_wish_for(const char *name, uint64_t top, struct export_wish *wish,
                            struct error *err)
{
    const char *names[COUNT_OF(formats) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        names[i] = formats[i]->name;
    int index = 0;
    if (name)
        TRY(names_pick(names, "format", name, &index, err));
    *wish = (struct export_wish){name ? formats[index] : NULL, top};
    if (!top)
        return WQ_OK;
    if (name && wish->format != &export_json && wish->format != &export_csv)
        return FAIL(err, WQ_INVALID, "'top' comes as json or csv, not as %s", name);
    wish->format = wish->format == &export_csv ? &export_top_csv : &export_top_json;
    return WQ_OK;
}

static enum status choose_for_graph(struct export_wish wish, const struct export_format **format,
                                    struct error *err)
{
    if (wish.top)
        return FAIL(err, WQ_INVALID, "'top' is for a vector, and this is a graph");
    *format = !wish.format || wish.format == &export_csv ? &export_edges : wish.format;
    if (*format != &export_edges && *format != &export_vertices)
        return FAIL(err, WQ_INVALID, "a graph comes as its edges in csv, not as %s",
                    wish.format->name);
    return WQ_OK;
}

static enum status choose_for_array(struct export_wish wish, const struct open_array *array,
                                    const struct export_format **format, struct error *err)
{
    *format = wish.format ? wish.format : &export_npy;
    if (*format == &export_csv && array->graph)
        *format = &export_labelled_csv;
    return (*format)->check ? (*format)->check(&array->shape, err) : WQ_OK;
}

enum status export_choose(struct export_wish wish, const struct open_array *array,
                          const struct export_format **format, struct error *err)
{
    TRY(array->is_graph ? choose_for_graph(wish, format, err)
                        : choose_for_array(wish, array, format, err));
    return (*format)->state_bytes
               ? export_memory_check((*format)->state_bytes(array, wish.top), err)
               : WQ_OK;
}

void export_end(const struct export_format *format, struct export_run *run)
{
    export_memory_release(&run->held_bytes);
    if (run->state)
        format->free_state(run->state);
}
