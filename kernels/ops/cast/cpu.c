#include <math.h>

#include "kernels/device/cpu/parallel.h"
#include "kernels/kernel.h"
#include "proto/element.h"

static union scalar saturate(enum dtype_kind from, union scalar value, int64_t low, uint64_t high)
{
    if (from == KIND_SIGNED && value.sint < 0)
        return (union scalar){.sint = value.sint < low ? low : value.sint};
    if (from != KIND_FLOAT)
        return (union scalar){.uint = value.uint > high ? high : value.uint};
    double whole = isnan(value.real) ? 0 : rint(value.real);
    if (whole < 0)
        return (union scalar){.sint = whole <= (double)low ? low : (int64_t)whole};
    return (union scalar){.uint = whole >= (double)high ? high : (uint64_t)whole};
}

static double to_real(enum dtype_kind from, union scalar value, enum dtype to)
{
    /* By way of double, a 64-bit integer would round twice. */
    if (to == DTYPE_FLOAT32 && from != KIND_FLOAT)
        return from == KIND_SIGNED ? (float)value.sint : (float)value.uint;
    return scalar_to_real(from, value);
}

static enum status run(const struct op_call *call, struct error *err)
{
    (void)err;
    enum dtype_kind from = dtype_kind(call->input_dtypes[0]);
    enum dtype to = call->output_dtype;
    enum dtype_kind to_kind = dtype_kind(to);
    int64_t low = dtype_min(to);
    uint64_t high = dtype_max(to);
#pragma omp parallel for if (call->count >= PARALLEL_MIN_ELEMENTS)
    for (uint64_t i = 0; i < call->count; i++) {
        union scalar value = element_load(call->input_dtypes[0], call->inputs[0], i);
        if (to_kind == KIND_FLOAT)
            value.real = to_real(from, value, to);
        else if (to_kind == KIND_BOOL)
            value.uint = scalar_to_real(from, value) != 0;
        else
            value = saturate(from, value, low, high);
        element_store(to, call->output, i, value);
    }
    return WQ_OK;
}

const struct op_kernels cast_cpu = {.run = run};
