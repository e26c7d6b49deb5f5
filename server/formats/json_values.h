/* Prints an array as nested JSON lists, a piece at a time. Every number reads back exactly. */
#ifndef WARPQ_SERVER_FORMATS_JSON_VALUES_H
#define WARPQ_SERVER_FORMATS_JSON_VALUES_H

#include <stdio.h>

#include "proto/shape.h"

/* What there is to print: the elements, or of an empty array its innermost empty lists. */
uint64_t json_values_cells(const struct shape *shape);

/* `bytes` holds the elements from `cells.first` on. The pieces of one array join into its text. */
void json_values_print(FILE *out, const struct shape *shape, const void *bytes, struct range cells);

void json_element_print(FILE *out, enum dtype dtype, union scalar value);

/* Prints the members "dtype" and "shape". */
void json_shape_print(FILE *out, const struct shape *shape);

#endif
