/* How the executor calls an op's code. A call covers a run of units that are already on the
 * device; it may return before they are computed. */
#ifndef WARPQ_KERNELS_KERNEL_H
#define WARPQ_KERNELS_KERNEL_H

#include "kernels/device.h"
#include "proto/op.h"

/* Marks arithmetic that both back ends must do alike. */
#ifdef __CUDACC__
#define BOTH_BACK_ENDS static inline __host__ __device__
#else
#define BOTH_BACK_ENDS static inline
#endif

/* A product that is rounded before it is added to, as NumPy's are. nvcc would fuse the two. */
BOTH_BACK_ENDS double product_rounded(double a, double b)
{
#ifdef __CUDA_ARCH__
    return __dmul_rn(a, b);
#else
    return a * b;
#endif
}

/* Part of a product. Its inputs and its output are packed, as if they were all there is. */
struct op_tile {
    uint64_t inner, columns;
    bool adds; /* To what the output holds. */
};

struct op_call {
    struct device *device;
    const void *params;
    enum dtype input_dtypes[OP_MAX_INPUTS];
    enum dtype output_dtype;

    /* Each points at the run's first unit, or at the start of an array that is whole, and is
     * aligned only to its elements. A reduction's `output` is its partial result. */
    const void *inputs[OP_MAX_INPUTS];
    void *output;
    void *scratch;

    uint64_t first;        /* The run's place in the whole array. */
    uint64_t count;        /* Never zero. */
    bool opens_share;      /* It is the member's first run. */
    uint64_t band_first;   /* A filter's: the row that `inputs[0]` points at. */
    struct op_tile tile;   /* It has no columns unless the call is for one. */
    struct solver *solver; /* For an op that solves, which has no run of units. */
};

struct op_kernels {
    enum status (*run)(const struct op_call *call, struct error *err);

    /* A reduction's last call: `inputs[0]` holds `count` partial results in the members' order. */
    enum status (*finish)(const struct op_call *call, struct error *err);
};

/* For a built-in op. */
const struct op_kernels *op_kernels_for(const struct op *op, enum backend backend);

#endif
