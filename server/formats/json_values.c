#include "server/formats/json_values.h"

#include <math.h>

#include "proto/element.h"
#include "server/formats/number_text.h"

static int nesting_of(const struct shape *shape)
{
    int depth = 0;
    while (depth < shape->ndim && shape->dims[depth] > 0)
        depth++;
    return depth;
}

uint64_t json_values_cells(const struct shape *shape)
{
    uint64_t cells = 1;
    for (int i = 0, depth = nesting_of(shape); i < depth; i++)
        cells *= shape->dims[i];
    return cells;
}

void json_element_print(FILE *out, enum dtype dtype, union scalar value)
{
    enum dtype_kind kind = dtype_kind(dtype);
    if (kind == KIND_BOOL) {
        fputs(value.uint ? "true" : "false", out);
    } else if (kind == KIND_FLOAT ? !isfinite(value.real)
                                  : kind == KIND_UNSIGNED && value.uint > INT64_MAX) {
        fputc('"', out);
        number_print(out, kind, value);
        fputc('"', out);
    } else {
        number_print(out, kind, value);
    }
}

/* One bracket for each list that has a boundary just before `cell`. */
static void print_brackets(FILE *out, const struct shape *shape, int depth, uint64_t cell,
                           char bracket)
{
    for (; depth > 0 && cell % shape->dims[depth - 1] == 0; cell /= shape->dims[--depth])
        fputc(bracket, out);
}

void json_values_print(FILE *out, const struct shape *shape, const void *bytes, struct range cells)
{
    int depth = nesting_of(shape);
    for (uint64_t i = 0; i < cells.count; i++) {
        uint64_t cell = cells.first + i;
        if (cell > 0)
            fputc(',', out);
        print_brackets(out, shape, depth, cell, '[');
        if (depth < shape->ndim)
            fputs("[]", out);
        else
            json_element_print(out, shape->dtype, element_load(shape->dtype, bytes, i));
        print_brackets(out, shape, depth, cell + 1, ']');
    }
}

void json_shape_print(FILE *out, const struct shape *shape)
{
    fprintf(out, "\"dtype\":\"%s\",\"shape\":%s", dtype_names[shape->dtype],
            shape_format(shape).text);
}
