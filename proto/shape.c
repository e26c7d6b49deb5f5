#include "proto/shape.h"

#include <inttypes.h>
#include <string.h>

#include "proto/base.h"

struct range range_overlap(struct range a, struct range b)
{
    uint64_t first = max_u64(a.first, b.first);
    return (struct range){first, max_u64(first, min_u64(range_end(a), range_end(b))) - first};
}

enum status shape_check(const struct shape *shape, struct error *err)
{
    uint64_t elements = 1;
    for (int i = 0; i < shape->ndim; i++)
        if (__builtin_mul_overflow(elements, max_u64(shape->dims[i], 1), &elements) ||
            elements > SHAPE_MAX_ELEMENTS)
            return FAIL(err, WQ_INVALID,
                        "shape %s is too large: an array holds at most %" PRIu64 " elements",
                        shape_format(shape).text, SHAPE_MAX_ELEMENTS);
    return WQ_OK;
}

uint64_t shape_rows(const struct shape *shape)
{
    return shape->ndim ? shape->dims[0] : 1;
}

uint64_t shape_row_elements(const struct shape *shape)
{
    uint64_t elements = 1;
    for (int i = 1; i < shape->ndim; i++)
        elements *= shape->dims[i];
    return elements;
}

uint64_t shape_elements(const struct shape *shape)
{
    return shape_rows(shape) * shape_row_elements(shape);
}

uint64_t shape_bytes(const struct shape *shape)
{
    return shape_elements(shape) * dtype_size(shape->dtype);
}

bool shape_is_small(const struct shape *shape)
{
    return shape_bytes(shape) <= SMALL_ARRAY_BYTES;
}

bool shape_same_dims(const struct shape *a, const struct shape *b)
{
    return a->ndim == b->ndim && memcmp(a->dims, b->dims, (size_t)a->ndim * sizeof *a->dims) == 0;
}

struct range shape_share_rows(const struct shape *shape, int member, int members)
{
    uint64_t each = shape_rows(shape) / (uint64_t)members;
    uint64_t spare = shape_rows(shape) % (uint64_t)members;
    uint64_t before = (uint64_t)member;
    return (struct range){before * each + min_u64(before, spare), each + (before < spare)};
}

struct range shape_share_bytes(const struct shape *shape, int member, int members)
{
    struct range rows = shape_share_rows(shape, member, members);
    uint64_t row_bytes = shape_row_elements(shape) * dtype_size(shape->dtype);
    return (struct range){rows.first * row_bytes, rows.count * row_bytes};
}

struct shape_text shape_format(const struct shape *shape)
{
    struct shape_text out = {"["};
    size_t used = 1;
    for (int i = 0; i < shape->ndim; i++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%" PRIu64,
                                 i ? ", " : "", shape->dims[i]);
    out.text[used] = ']';
    return out;
}
