#include <cuda/std/limits>

#include "kernels/device/cuda/elementwise.cuh"

namespace warpq
{

template <class To, class V> __device__ To saturate(V value)
{
    constexpr To low = cuda::std::numeric_limits<To>::min();
    constexpr To high = cuda::std::numeric_limits<To>::max();
    if constexpr (std::is_floating_point_v<V>) {
        V whole = isnan(value) ? V(0) : rint(value);
        return whole <= V(low) ? low : whole >= V(high) ? high : To(whole);
    } else {
        if constexpr (std::is_signed_v<V>)
            if (value < 0)
                return int64_t{value} < static_cast<int64_t>(low) ? low : To(value);
        return static_cast<uint64_t>(value) > static_cast<uint64_t>(high) ? high : To(value);
    }
}

template <class From, class To> struct Cast {
    static constexpr int WIDEST = sizeof(From) > sizeof(To) ? sizeof(From) : sizeof(To);
    const From *x;
    To *out;

    template <int N> __device__ void apply(uint64_t i) const
    {
        Pack<From, N> from = load_pack<N>(x + i);
        Pack<To, N> to;
#pragma unroll
        for (int k = 0; k < N; k++) {
            if constexpr (std::is_integral_v<To>)
                to.at[k] = saturate<To>(value_of(from.at[k]));
            else
                to.at[k] = element_of<To>(value_of(from.at[k]));
        }
        store_pack(out + i, to);
    }
};

template <class From> static cudaError_t launch_from(const op_call *call)
{
    return with_type(call->output_dtype, [&](auto zero) {
        using To = decltype(zero);
        return launch_elementwise(call, Cast<From, To>{static_cast<const From *>(call->inputs[0]),
                                                       static_cast<To *>(call->output)});
    });
}

static status run(const op_call *call, error *err)
{
    auto launch = [&](auto zero) { return launch_from<decltype(zero)>(call); };
    return from_cuda(with_type(call->input_dtypes[0], launch), "launch cast", err);
}

} // namespace warpq

extern "C" const op_kernels cast_cuda = {warpq::run, nullptr};
