/* An elementwise kernel for each pair of types. */
#include "kernels/device/cuda/elementwise.cuh"

namespace warpq
{

template <class From, class To> struct Cast {
    static constexpr int WIDEST = sizeof(From) > sizeof(To) ? sizeof(From) : sizeof(To);
    const From *x;
    To *out;

    template <int N> __device__ void apply(uint64_t i) const
    {
        Pack<From, N> from = load_pack<N>(x + i);
        Pack<To, N> to;
#pragma unroll
        for (int k = 0; k < N; k++)
            to.at[k] = converted<To>(value_of(from.at[k]));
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
