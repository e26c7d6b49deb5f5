/* An elementwise kernel for each type. */
#include "kernels/device/cuda/elementwise.cuh"

extern "C" {
#include "kernels/ops/saxpy/saxpy.h"
}

namespace warpq
{

template <class T> struct Saxpy {
    static constexpr int WIDEST = sizeof(T);
    /* Integers are taken as unsigned, whose overflow is defined and gives the same bits. */
    using Math = std::conditional_t<is_float<T>, Value<T>,
                                    std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>>;
    const T *x, *y;
    T *out;
    Math alpha;

    template <int N> __device__ void apply(uint64_t i) const
    {
        Pack<T, N> xs = load_pack<N>(x + i);
        Pack<T, N> ys = load_pack<N>(y + i);
#pragma unroll
        for (int k = 0; k < N; k++) {
            Math a = value_of(xs.at[k]);
            Math b = value_of(ys.at[k]);
            if constexpr (is_float<T>)
                ys.at[k] = element_of<T>(fma(alpha, a, b));
            else
                ys.at[k] = element_of<T>(alpha * a + b);
        }
        store_pack(out + i, ys);
    }
};

static status run(const op_call *call, error *err)
{
    scalar alpha = static_cast<const saxpy_params *>(call->params)->alpha;
    cudaError_t result = with_type(call->output_dtype, [&](auto zero) {
        using T = decltype(zero);
        using Math = typename Saxpy<T>::Math;
        return launch_elementwise(
            call, Saxpy<T>{static_cast<const T *>(call->inputs[0]),
                           static_cast<const T *>(call->inputs[1]), static_cast<T *>(call->output),
                           is_float<T> ? Math(alpha.real) : Math(alpha.uint)});
    });
    return from_cuda(result, "launch saxpy", err);
}

} // namespace warpq

extern "C" const op_kernels saxpy_cuda = {warpq::run, nullptr};
