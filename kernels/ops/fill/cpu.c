/* The threads share out the elements, each of which follows from its index. */
#include "kernels/device/cpu/parallel.h"
#include "kernels/ops/fill/fill.h"
#include "proto/element.h"

static enum status run(const struct op_call *call, struct error *err)
{
    (void)err;
    const struct fill_recipe *recipe = &((const struct fill_params *)call->params)->recipe;
    enum dtype dtype = call->output_dtype;
    bool real = dtype_kind(dtype) == KIND_FLOAT;
#pragma omp parallel for if (call->count >= PARALLEL_MIN_ELEMENTS)
    for (uint64_t i = 0; i < call->count; i++)
        element_store(dtype, call->output, i,
                      fill_element(recipe, recipe->pattern, real, call->first + i));
    return WQ_OK;
}

const struct op_kernels fill_cpu = {.run = run};
