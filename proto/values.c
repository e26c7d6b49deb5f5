#include "proto/values.h"

#include <inttypes.h>
#include <math.h>

#include "proto/base.h"
#include "proto/element.h"
#include "proto/json.h"
#include "proto/names.h"
#include "proto/number.h"

static enum status extent_from_json(const json_t *json, uint64_t *extent, struct error *err)
{
    if (!json_is_number(json))
        return FAIL(err, WQ_INVALID, "a shape is a list of whole numbers; found %s",
                    json_kind(json));
    double value = json_number_value(json);
    if (value < 0 || value != rint(value) || value > (double)SHAPE_MAX_ELEMENTS)
        return FAIL(err, WQ_INVALID,
                    "a shape's extents are whole numbers from 0 to %" PRIu64 "; found %.15g",
                    SHAPE_MAX_ELEMENTS, value);
    *extent = (uint64_t)value;
    return WQ_OK;
}

enum status dims_from_json(const json_t *json, struct shape *shape, struct error *err)
{
    if (!json_is_array(json)) {
        shape->ndim = 1;
        return extent_from_json(json, &shape->dims[0], err);
    }
    size_t ndim = json_array_size(json);
    if (ndim > SHAPE_MAX_DIMS)
        return FAIL(err, WQ_INVALID, "the shape has %zu dimensions; at most %d are allowed", ndim,
                    SHAPE_MAX_DIMS);
    shape->ndim = (int)ndim;
    for (size_t i = 0; i < ndim; i++)
        TRY(error_under_index(extent_from_json(json_array_get(json, i), &shape->dims[i], err), err,
                              i));
    return shape_check(shape, err);
}

struct walk {
    const struct shape *shape;
    void *bytes; /* NULL on the first pass, which only checks. */
    uint64_t next;
};

static enum status walk_element(struct walk *walk, const json_t *json, struct error *err)
{
    struct number number;
    union scalar value;
    TRY(number_from_json(json, &number, err));
    TRY(number_fit(number, walk->shape->dtype, &value, err));
    if (walk->bytes)
        element_store(walk->shape->dtype, walk->bytes, walk->next++, value);
    return WQ_OK;
}

static enum status walk_axis(struct walk *walk, const json_t *json, int axis, struct error *err)
{
    if (axis == walk->shape->ndim)
        return walk_element(walk, json, err);
    uint64_t extent = walk->shape->dims[axis];
    if (!json_is_array(json))
        return FAIL(err, WQ_INVALID,
                    "the values are ragged: %s stands where the first row is a list",
                    json_kind(json));
    if (json_array_size(json) != extent)
        return FAIL(err, WQ_INVALID,
                    "the values are ragged: this row has %zu items, the first has %" PRIu64,
                    json_array_size(json), extent);
    for (size_t i = 0; i < extent; i++)
        TRY(error_under_index(walk_axis(walk, json_array_get(json, i), axis + 1, err), err, i));
    return WQ_OK;
}

enum status values_from_json(const json_t *json, struct shape *shape, void **bytes,
                             struct error *err)
{
    shape->ndim = 0;
    for (const json_t *first = json; json_is_array(first); first = json_array_get(first, 0)) {
        if (shape->ndim == SHAPE_MAX_DIMS)
            return FAIL(err, WQ_INVALID, "the values nest deeper than %d lists", SHAPE_MAX_DIMS);
        shape->dims[shape->ndim++] = json_array_size(first);
    }
    /* Ragged lists can suggest a huge shape, so nothing is allocated until they are checked. */
    struct walk walk = {.shape = shape};
    TRY(walk_axis(&walk, json, 0, err));
    *bytes = walk.bytes = alloc_zeroed(shape_elements(shape), dtype_size(shape->dtype));
    return walk_axis(&walk, json, 0, err);
}

enum status shape_from_text(const char *dtype, const char *dims, struct shape *shape,
                            struct error *err)
{
    int index = 0;
    TRY(names_pick(dtype_names, "dtype", dtype, &index, err));
    shape->dtype = (enum dtype)index;
    json_t *json = json_loads(dims, 0, NULL);
    enum status status = dims_from_json(json, shape, err);
    json_decref(json);
    return status;
}
