/* Rows do not matter here, so a thread takes as many packs of colour as give one pack of grey, and
 * every access has 16 bytes at any width. */
#include "kernels/device/cuda/elementwise.cuh"
#include "kernels/device/cuda/pixels.cuh"

extern "C" {
#include "kernels/ops/greyscale/greyscale.h"
}

namespace warpq
{

template <class T, int CHANNELS> struct Greyscale {
    static constexpr int WIDEST = sizeof(T);
    const T *image;
    T *out;
    Real<T> red, green, blue;

    template <int N> __device__ void apply(uint64_t i) const
    {
        Pack<T, N> packs[CHANNELS];
#pragma unroll
        for (int p = 0; p < CHANNELS; p++)
            packs[p] = load_pack<N>(image + i * CHANNELS + p * N);
        Pack<T, N> grey;
#pragma unroll
        for (int k = 0; k < N; k++) {
            auto channel = [&](int c) {
                return packs[(k * CHANNELS + c) / N].at[(k * CHANNELS + c) % N];
            };
            if constexpr (CHANNELS < 3)
                grey.at[k] = channel(0);
            else
                grey.at[k] = converted<T>(red * real_of(channel(0)) + green * real_of(channel(1)) +
                                          blue * real_of(channel(2)));
        }
        store_pack(out + i, grey);
    }
};

template <class T, int CHANNELS> static cudaError_t launch(const op_call *call)
{
    const auto *params = static_cast<const greyscale_params *>(call->params);
    const double *weights = params->weights;
    op_call pixels = *call;
    pixels.count *= params->image.width;
    return launch_elementwise(
        &pixels, Greyscale<T, CHANNELS>{static_cast<const T *>(call->inputs[0]),
                                        static_cast<T *>(call->output), Real<T>(weights[0]),
                                        Real<T>(weights[1]), Real<T>(weights[2])});
}

static status run(const op_call *call, error *err)
{
    int channels = static_cast<const greyscale_params *>(call->params)->image.channels;
    cudaError_t result = with_numeric_type(call->output_dtype, [&](auto zero) {
        using T = decltype(zero);
        cudaError_t (*const launchers[])(const op_call *) = {launch<T, 1>, launch<T, 2>,
                                                             launch<T, 3>, launch<T, 4>};
        return launchers[channels - 1](call);
    });
    return from_cuda(result, "launch greyscale", err);
}

} // namespace warpq

extern "C" const op_kernels greyscale_cuda = {warpq::run, nullptr};
