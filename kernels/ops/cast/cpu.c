/* The threads share out runs of `cast_elements`, which states the rules. */
#include "kernels/device/cpu/parallel.h"
#include "kernels/kernel.h"
#include "proto/base.h"
#include "proto/cast.h"

static enum status run(const struct op_call *call, struct error *err)
{
    (void)err;
    enum dtype from = call->input_dtypes[0];
    enum dtype to = call->output_dtype;
#pragma omp parallel for if (call->count > PARALLEL_MIN_ELEMENTS)
    for (uint64_t at = 0; at < call->count; at += PARALLEL_MIN_ELEMENTS)
        cast_elements(from, (const char *)call->inputs[0] + at * dtype_size(from), to,
                      (char *)call->output + at * dtype_size(to),
                      min_u64(PARALLEL_MIN_ELEMENTS, call->count - at), &(struct cast_losses){0});
    return WQ_OK;
}

const struct op_kernels cast_cpu = {.run = run};
