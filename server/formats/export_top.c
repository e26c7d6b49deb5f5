/* A vector's largest values, each with its index. One pass feeds a heap of the best so far, so the
 * memory goes by how many are wanted. The units are the vector's elements, then the rows. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "proto/base.h"
#include "proto/element.h"
#include "server/formats/export.h"
#include "server/formats/export_memory.h"
#include "server/formats/json_values.h"

struct entry {
    uint64_t key, index;
    union scalar value;
};

static enum status top_check(const struct shape *shape, struct error *err)
{
    if (shape->ndim != 1)
        return FAIL(err, WQ_INVALID, "'top' is for a vector, and this array has shape %s",
                    shape_format(shape).text);
    return WQ_OK;
}

static uint64_t count_rows(const struct export_run *run)
{
    return min_u64(run->top, shape_elements(&run->array.shape));
}

/* One more than the rows ends the text, which an empty vector has too. */
static uint64_t top_units(const struct export_run *run)
{
    return shape_elements(&run->array.shape) + count_rows(run) + 1;
}

/* Keys are ordered as the values are, with NaN lowest and the two zeros equal. */
static uint64_t key_of(enum dtype_kind kind, union scalar value)
{
    const uint64_t sign = (uint64_t)1 << 63;
    if (kind != KIND_FLOAT)
        return kind == KIND_SIGNED ? value.uint ^ sign : value.uint;
    if (isnan(value.real))
        return 0;
    return value.real < 0 ? ~value.uint : value.uint | sign;
}

static bool is_worse(const struct entry *a, const struct entry *b)
{
    return a->key != b->key ? a->key < b->key : a->index > b->index;
}

static int compare_best_first(const void *a, const void *b)
{
    return is_worse(a, b) - is_worse(b, a);
}

/* The worst is at the root. */
static void replace_root(struct entry *heap, uint64_t count, struct entry entry)
{
    uint64_t at = 0;
    for (uint64_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && is_worse(&heap[child + 1], &heap[child]);
        if (!is_worse(&heap[child], &entry))
            break;
        heap[at] = heap[child];
    }
    heap[at] = entry;
}

static uint64_t best_bytes(const struct open_array *array, uint64_t top)
{
    return min_u64(top, shape_elements(&array->shape)) * sizeof(struct entry);
}

/* With entries that any element displaces. */
static enum status begin_heap(struct export_run *run, struct error *err)
{
    TRY(export_memory_hold(&run->held_bytes, best_bytes(&run->array, run->top), err));
    struct entry *heap = run->state = alloc_zeroed(count_rows(run), sizeof *heap);
    for (uint64_t i = 0; i < count_rows(run); i++)
        heap[i].index = UINT64_MAX;
    return WQ_OK;
}

static enum status scan(struct export_run *run, struct range elements, struct error *err)
{
    enum dtype dtype = run->array.shape.dtype;
    enum dtype_kind kind = dtype_kind(dtype);
    uint64_t rows = count_rows(run);
    struct entry *heap = run->state;
    char *buffer = alloc_zeroed(elements.count, dtype_size(dtype));
    enum status status = open_array_read(&run->array, elements, buffer, err);
    for (uint64_t i = 0; i < elements.count; i++) {
        union scalar value = element_load(dtype, buffer, i);
        struct entry entry = {key_of(kind, value), elements.first + i, value};
        if (is_worse(heap, &entry))
            replace_root(heap, rows, entry);
    }
    free(buffer);
    if (range_end(elements) == shape_elements(&run->array.shape))
        qsort(heap, rows, sizeof *heap, compare_best_first);
    return status;
}

/* After the last row, `entry` is NULL. */
typedef enum status print_row_fn(struct export_run *, uint64_t row, const struct entry *entry,
                                 struct error *);

static enum status print_units(struct export_run *run, struct range units, print_row_fn *print_row,
                               struct error *err)
{
    uint64_t length = shape_elements(&run->array.shape);
    uint64_t end = range_end(units);
    if (units.first == 0)
        TRY(begin_heap(run, err));
    if (units.first < length)
        TRY(scan(run, (struct range){units.first, min_u64(end, length) - units.first}, err));
    const struct entry *best = run->state;
    for (uint64_t row = max_u64(units.first, length) - length; length + row < end; row++)
        TRY(print_row(run, row, row < count_rows(run) ? &best[row] : NULL, err));
    return WQ_OK;
}

static enum status print_json_row(struct export_run *run, uint64_t row, const struct entry *entry,
                                  struct error *err)
{
    fputs(row == 0 ? "[" : entry ? "," : "", run->out);
    if (!entry) {
        fputs("]\n", run->out);
        return WQ_OK;
    }
    if (run->array.graph) {
        fputs("{\"vertex\":", run->out);
        TRY(open_graph_print_json(run->array.graph, entry->index, run->out, err));
    } else {
        fprintf(run->out, "{\"index\":%" PRIu64, entry->index);
    }
    fputs(",\"value\":", run->out);
    json_element_print(run->out, run->array.shape.dtype, entry->value);
    fputc('}', run->out);
    return WQ_OK;
}

static enum status print_csv_row(struct export_run *run, uint64_t row, const struct entry *entry,
                                 struct error *err)
{
    if (row == 0)
        export_csv_header(run);
    return entry ? export_csv_pair(run, entry->index, entry->value, err) : WQ_OK;
}

static enum status print_json(struct export_run *run, struct range units, struct error *err)
{
    return print_units(run, units, print_json_row, err);
}

static enum status print_csv(struct export_run *run, struct range units, struct error *err)
{
    return print_units(run, units, print_csv_row, err);
}

#define TOP                                                                                        \
    .piece_units = KIB(128), .count_units = top_units, .check = top_check,                         \
    .state_bytes = best_bytes, .free_state = free

const struct export_format export_top_json = {
    .name = "json", .media_type = "application/json", .print = print_json, TOP};

const struct export_format export_top_csv = {
    .name = "csv", .media_type = "text/csv", .print = print_csv, TOP};
