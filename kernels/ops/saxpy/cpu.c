/* One loop for every type, with the GPU's rounding. */
#include <math.h>

#include "kernels/device/cpu/parallel.h"
#include "kernels/kernel.h"
#include "kernels/ops/saxpy/saxpy.h"
#include "proto/element.h"

static enum status run(const struct op_call *call, struct error *err)
{
    (void)err;
    union scalar alpha = ((const struct saxpy_params *)call->params)->alpha;
    enum dtype dtype = call->output_dtype;
    bool real = dtype_kind(dtype) == KIND_FLOAT;
#pragma omp parallel for if (call->count >= PARALLEL_MIN_ELEMENTS)
    for (uint64_t i = 0; i < call->count; i++) {
        union scalar x = element_load(dtype, call->inputs[0], i);
        union scalar y = element_load(dtype, call->inputs[1], i);
        if (!real)
            y.uint += alpha.uint * x.uint;
        else if (dtype == DTYPE_FLOAT64)
            y.real = fma(alpha.real, x.real, y.real);
        else
            y.real = fmaf((float)alpha.real, (float)x.real, (float)y.real);
        element_store(dtype, call->output, i, y);
    }
    return WQ_OK;
}

const struct op_kernels saxpy_cpu = {.run = run};
