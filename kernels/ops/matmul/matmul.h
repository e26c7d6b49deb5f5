/* A unit of `matmul` is a row: `inner` elements of a, and `columns` of the output. */
#ifndef WARPQ_KERNELS_OPS_MATMUL_H
#define WARPQ_KERNELS_OPS_MATMUL_H

#include "kernels/kernel.h"

enum matmul_precision { MATMUL_FULL, MATMUL_TF32, MATMUL_FLOAT16, MATMUL_BFLOAT16 };

struct matmul_params {
    enum matmul_precision precision;
    uint64_t inner, columns;
};

/* A call for whole rows is one for a tile of full width. */
static inline struct op_tile matmul_tile(const struct op_call *call)
{
    const struct matmul_params *matmul = (const struct matmul_params *)call->params;
    struct op_tile whole = {matmul->inner, matmul->columns, false};
    return call->tile.columns > 0 ? call->tile : whole;
}

/* The GPU's product of integers, for the types and shapes that cuBLAS does not take. */
enum status matmul_launch_integers(const struct op_call *call, struct error *err);

#endif
