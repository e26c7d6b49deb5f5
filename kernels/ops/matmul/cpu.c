/* Sums in float64, or in 64-bit integers that wrap, and rounds once at the end. */
#include "kernels/device/cpu/parallel.h"
#include "kernels/ops/matmul/matmul.h"
#include "proto/base.h"
#include "proto/element.h"

/* A block's sums fit the first-level cache, and each element of b is widened once for all its rows.
 */
enum { BLOCK_ROWS = 32, BLOCK_COLUMNS = 96 };

static void add_multiple(union scalar *sums, union scalar factor, const union scalar *row,
                         uint64_t count, bool real)
{
    if (real)
        for (uint64_t j = 0; j < count; j++)
            sums[j].real += factor.real * row[j].real;
    else
        for (uint64_t j = 0; j < count; j++)
            sums[j].uint += factor.uint * row[j].uint;
}

static void multiply_block(const struct op_call *call, struct range rows, struct range columns)
{
    struct op_tile size = matmul_tile(call);
    enum dtype dtype = call->input_dtypes[0];
    union scalar sums[BLOCK_ROWS][BLOCK_COLUMNS] = {0};
    union scalar b_row[BLOCK_COLUMNS];
    for (uint64_t i = 0; size.adds && i < rows.count; i++)
        for (uint64_t j = 0; j < columns.count; j++)
            sums[i][j] = element_load(call->output_dtype, call->output,
                                      (rows.first + i) * size.columns + columns.first + j);
    for (uint64_t k = 0; k < size.inner; k++) {
        for (uint64_t j = 0; j < columns.count; j++)
            b_row[j] = element_load(dtype, call->inputs[1], k * size.columns + columns.first + j);
        for (uint64_t i = 0; i < rows.count; i++)
            add_multiple(sums[i],
                         element_load(dtype, call->inputs[0], (rows.first + i) * size.inner + k),
                         b_row, columns.count, dtype_kind(dtype) == KIND_FLOAT);
    }
    for (uint64_t i = 0; i < rows.count; i++)
        for (uint64_t j = 0; j < columns.count; j++)
            element_store(call->output_dtype, call->output,
                          (rows.first + i) * size.columns + columns.first + j, sums[i][j]);
}

static enum status run(const struct op_call *call, struct error *err)
{
    (void)err;
    struct op_tile size = matmul_tile(call);
#pragma omp parallel for collapse(2) if (call->count * size.columns >= PARALLEL_MIN_ELEMENTS)
    for (uint64_t row = 0; row < call->count; row += BLOCK_ROWS)
        for (uint64_t column = 0; column < size.columns; column += BLOCK_COLUMNS)
            multiply_block(call, (struct range){row, min_u64(BLOCK_ROWS, call->count - row)},
                           (struct range){column, min_u64(BLOCK_COLUMNS, size.columns - column)});
    return WQ_OK;
}

const struct op_kernels matmul_cpu = {.run = run};
