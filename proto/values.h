/* Arrays and shapes written out in JSON. */
#ifndef WARPQ_PROTO_VALUES_H
#define WARPQ_PROTO_VALUES_H

#include <jansson.h>

#include "proto/shape.h"

/* A list of extents, or one extent. Leaves the shape's type alone. */
enum status dims_from_json(const json_t *json, struct shape *shape, struct error *err);

/* A number or nested lists, as elements of `shape->dtype`. Fills in the extents.
 * The caller frees `*bytes`, after an error too. */
enum status values_from_json(const json_t *json, struct shape *shape, void **bytes,
                             struct error *err);

/* A shape that one of our own programs wrote, from its type's name and `shape_format`. */
enum status shape_from_text(const char *dtype, const char *dims, struct shape *shape,
                            struct error *err);

#endif
