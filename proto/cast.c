#include "proto/cast.h"

#include <math.h>

#include "proto/element.h"

static union scalar to_integer(enum dtype_kind from, union scalar value, int64_t low, uint64_t high,
                               struct cast_losses *losses)
{
    bool below = from == KIND_SIGNED && value.sint < low;
    bool above = (from != KIND_SIGNED || value.sint > 0) && value.uint > high;
    if (from == KIND_FLOAT) {
        losses->nans += isnan(value.real) != 0;
        double whole = isnan(value.real) ? 0 : rint(value.real);
        below = whole < (double)low;
        above = whole >= (double)high + 1; /* A power of two, even where `high` is no double. */
        if (!below && !above)
            return whole < 0 ? (union scalar){.sint = (int64_t)whole}
                             : (union scalar){.uint = (uint64_t)whole};
    }
    losses->out_of_range += below || above;
    if (below)
        return (union scalar){.sint = low};
    return above ? (union scalar){.uint = high} : value;
}

static double to_real(enum dtype_kind from, union scalar value, enum dtype to)
{
    /* By way of double, a 64-bit integer would round twice. */
    if (to == DTYPE_FLOAT32 && from != KIND_FLOAT)
        return from == KIND_SIGNED ? (float)value.sint : (float)value.uint;
    return scalar_to_real(from, value);
}

void cast_elements(enum dtype from, const void *input, enum dtype to, void *output, uint64_t count,
                   struct cast_losses *losses)
{
    enum dtype_kind from_kind = dtype_kind(from);
    enum dtype_kind to_kind = dtype_kind(to);
    int64_t low = dtype_min(to);
    uint64_t high = dtype_max(to);
    for (uint64_t i = 0; i < count; i++) {
        union scalar value = element_load(from, input, i);
        if (to_kind == KIND_FLOAT) {
            value.real = to_real(from_kind, value, to);
            element_store(to, output, i, value);
            losses->out_of_range += isinf(element_load(to, output, i).real) && !isinf(value.real);
        } else if (to_kind == KIND_BOOL) {
            double real = scalar_to_real(from_kind, value);
            losses->nans += isnan(real) != 0;
            element_store(to, output, i, (union scalar){.uint = real != 0});
        } else {
            element_store(to, output, i, to_integer(from_kind, value, low, high, losses));
        }
    }
}
