#include "kernels/kernel.h"

#include "kernels/ops.h"

#define OP(name) extern const struct op_kernels name##_cpu, name##_cuda;
#include "kernels/ops.def"
#undef OP

/* In the order of `op_table`. */
static const struct op_kernels *const table[][BACKEND_COUNT] = {
#if WARPQ_CUDA
#define OP(name) {[BACKEND_CPU] = &name##_cpu, [BACKEND_CUDA] = &name##_cuda},
#else
#define OP(name) {[BACKEND_CPU] = &name##_cpu},
#endif
#include "kernels/ops.def"
#undef OP
};

const struct op_kernels *op_kernels_for(const struct op *op, enum backend backend)
{
    size_t index = 0;
    while (op_table[index] != op)
        index++;
    return table[index][backend];
}
