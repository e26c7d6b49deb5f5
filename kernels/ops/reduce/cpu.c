/* Stripes of blocks, merged in their order. */
#include "kernels/device/cpu/parallel.h"
#include "kernels/ops/reduce/reduce.h"
#include "proto/base.h"
#include "proto/element.h"

/* Blocks fit the first-level cache, so std's second pass is cheap, and keep sums' rounding small.
 */
enum { BLOCK_ELEMENTS = 2048 };

static double sum_as_reals(enum dtype dtype, const void *x, struct range block)
{
    double sum = 0;
    for (uint64_t i = block.first; i < block.first + block.count; i++)
        sum += element_load_real(dtype, x, i);
    return sum;
}

static struct partial reduce_block(enum reduce_how how, enum dtype dtype, const void *x,
                                   struct range block)
{
    enum dtype_kind kind = dtype_kind(dtype);
    uint64_t end = block.first + block.count;
    struct partial part = {.count = block.count};
    if (how == REDUCE_MIN || how == REDUCE_MAX) {
        part.value = element_load(dtype, x, block.first);
        for (uint64_t i = block.first; i < end; i++) {
            union scalar value = element_load(dtype, x, i);
            if (extreme_yields(how, kind, part.value, value))
                part.value = value;
        }
    } else if (how == REDUCE_STD) {
        part.value.real = sum_as_reals(dtype, x, block) / (double)block.count;
        for (uint64_t i = block.first; i < end; i++) {
            double distance = element_load_real(dtype, x, i) - part.value.real;
            part.squares += distance * distance;
        }
    } else if (how == REDUCE_MEAN || kind == KIND_FLOAT) {
        part.value.real = sum_as_reals(dtype, x, block);
    } else {
        for (uint64_t i = block.first; i < end; i++)
            part.value.uint += element_load(dtype, x, i).uint;
    }
    return part;
}

static enum status run(const struct op_call *call, struct error *err)
{
    (void)err;
    enum reduce_how how = ((const struct reduce_params *)call->params)->how;
    enum dtype dtype = call->input_dtypes[0];
    struct partial *stripes = call->scratch;

    /* The stripes depend on the count alone, not on the threads that happen to run them. */
    uint64_t stripe_elements =
        divide_up(call->count, (uint64_t)REDUCE_MAX_PARTS * BLOCK_ELEMENTS) * BLOCK_ELEMENTS;
    uint64_t stripe_count = divide_up(call->count, stripe_elements);
#pragma omp parallel for if (call->count >= PARALLEL_MIN_ELEMENTS)
    for (uint64_t s = 0; s < stripe_count; s++) {
        struct partial stripe = {0};
        uint64_t end = min_u64((s + 1) * stripe_elements, call->count);
        for (uint64_t at = s * stripe_elements; at < end; at += BLOCK_ELEMENTS) {
            struct range block = {at, min_u64(BLOCK_ELEMENTS, end - at)};
            stripe = partial_merge(how, dtype_kind(dtype), stripe,
                                   reduce_block(how, dtype, call->inputs[0], block));
        }
        stripes[s] = stripe;
    }
    struct partial *total = call->output;
    for (uint64_t s = 0; s < stripe_count; s++)
        *total = partial_merge(how, dtype_kind(dtype), *total, stripes[s]);
    return WQ_OK;
}

static enum status finish(const struct op_call *call, struct error *err)
{
    (void)err;
    enum reduce_how how = ((const struct reduce_params *)call->params)->how;
    element_store(
        call->output_dtype, call->output, 0,
        partials_finish(how, dtype_kind(call->input_dtypes[0]), call->inputs[0], call->count));
    return WQ_OK;
}

const struct op_kernels reduce_cpu = {.run = run, .finish = finish};
