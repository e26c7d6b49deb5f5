/* An elementwise kernel for each type and pattern, so that none has to branch. */
#include "kernels/device/cuda/elementwise.cuh"

extern "C" {
#include "kernels/ops/fill/fill.h"
}

namespace warpq
{

template <class T, fill_pattern PATTERN> struct Fill {
    static constexpr int WIDEST = sizeof(T);
    T *out;
    fill_recipe recipe;
    uint64_t first;

    template <int N> __device__ void apply(uint64_t i) const
    {
        Pack<T, N> pack;
#pragma unroll
        for (int k = 0; k < N; k++)
            pack.at[k] =
                element_of_scalar<T>(fill_element(&recipe, PATTERN, is_float<T>, first + i + k));
        store_pack(out + i, pack);
    }
};

template <class T, fill_pattern PATTERN> static cudaError_t launch(const op_call *call)
{
    const fill_recipe &recipe = static_cast<const fill_params *>(call->params)->recipe;
    return launch_elementwise(
        call, Fill<T, PATTERN>{static_cast<T *>(call->output), recipe, call->first});
}

static status run(const op_call *call, error *err)
{
    fill_pattern pattern = static_cast<const fill_params *>(call->params)->recipe.pattern;
    cudaError_t result = with_type(call->output_dtype, [&](auto zero) {
        using T = decltype(zero);
        if constexpr (is_float<T>)
            if (pattern == FILL_NORMAL)
                return launch<T, FILL_NORMAL>(call);
        return pattern == FILL_CONSTANT ? launch<T, FILL_CONSTANT>(call)
               : pattern == FILL_INDEX  ? launch<T, FILL_INDEX>(call)
                                        : launch<T, FILL_UNIFORM>(call);
    });
    return from_cuda(result, "launch fill", err);
}

} // namespace warpq

extern "C" const op_kernels fill_cuda = {warpq::run, nullptr};
