/* The threads share out square tiles of cells. */
#include <string.h>

#include "kernels/device/cpu/parallel.h"
#include "kernels/ops/transpose/transpose.h"
#include "proto/base.h"

/* A tile's lines stay in the first-level cache. */
enum { TILE = 32 };

static void move_tile(const struct op_call *call, uint64_t top, uint64_t left)
{
    const struct transpose_params *x = call->params;
    for (uint64_t column = left; column < min_u64(left + TILE, call->count); column++)
        for (uint64_t row = top; row < min_u64(top + TILE, x->rows); row++)
            memcpy((char *)call->output + (column * x->rows + row) * x->cell_bytes,
                   (const char *)call->inputs[0] +
                       (row * x->columns + call->first + column) * x->cell_bytes,
                   x->cell_bytes);
}

static enum status run(const struct op_call *call, struct error *err)
{
    (void)err;
    uint64_t rows = ((const struct transpose_params *)call->params)->rows;
#pragma omp parallel for collapse(2) if (rows * call->count >= PARALLEL_MIN_ELEMENTS)
    for (uint64_t left = 0; left < call->count; left += TILE)
        for (uint64_t top = 0; top < rows; top += TILE)
            move_tile(call, top, left);
    return WQ_OK;
}

const struct op_kernels transpose_cpu = {.run = run};
