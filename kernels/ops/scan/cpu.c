/* The sum runs in float64, or in 64-bit integers that wrap. */
#include "kernels/ops/scan/scan.h"
#include "proto/element.h"

/* One thread, since an addition for each element is less work than reading it. */
static enum status run(const struct op_call *call, struct error *err)
{
    (void)err;
    bool exclusive = ((const struct scan_params *)call->params)->exclusive;
    bool real = dtype_kind(call->output_dtype) == KIND_FLOAT;
    union scalar *carry = call->scratch;
    if (scan_takes_prefix(call))
        *carry = element_load(call->input_dtypes[1], call->inputs[1], 0);
    union scalar sum = call->first > 0 ? *carry : (union scalar){0};
    for (uint64_t i = 0; i < call->count; i++) {
        union scalar before = sum;
        union scalar value = element_load(call->input_dtypes[0], call->inputs[0], i);
        if (real)
            sum.real += value.real;
        else
            sum.uint += value.uint;
        element_store(call->output_dtype, call->output, i, exclusive ? before : sum);
    }
    *carry = sum;
    return WQ_OK;
}

const struct op_kernels scan_cpu = {.run = run};
