#include "server/formats/json_values.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "proto/element.h"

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

static void print_real(FILE *out, double value)
{
    if (!isfinite(value)) {
        fputs(isnan(value) ? "\"NaN\"" : value > 0 ? "\"Infinity\"" : "\"-Infinity\"", out);
        return;
    }
    /* The fewest digits that read back, so that 0.1 stays 0.1. */
    char text[32];
    int digits = 15;
    do
        snprintf(text, sizeof text, "%.*g", digits, value);
    while (++digits <= 17 && strtod(text, NULL) != value);
    fprintf(out, strpbrk(text, ".e") ? "%s" : "%s.0", text);
}

static void print_element(FILE *out, enum dtype dtype, union scalar value)
{
    switch (dtype_kind(dtype)) {
    case KIND_BOOL:
        fputs(value.uint ? "true" : "false", out);
        break;
    case KIND_SIGNED:
        fprintf(out, "%" PRId64, value.sint);
        break;
    case KIND_UNSIGNED:
        fprintf(out, value.uint > INT64_MAX ? "\"%" PRIu64 "\"" : "%" PRIu64, value.uint);
        break;
    case KIND_FLOAT:
        print_real(out, value.real);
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
            print_element(out, shape->dtype, element_load(shape->dtype, bytes, i));
        print_brackets(out, shape, depth, cell + 1, ']');
    }
}

void json_shape_print(FILE *out, const struct shape *shape)
{
    fprintf(out, "\"dtype\":\"%s\",\"shape\":%s", dtype_names[shape->dtype],
            shape_format(shape).text);
}
