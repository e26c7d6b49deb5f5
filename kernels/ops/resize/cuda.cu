/* A thread makes one column of elements over several rows. The texture units are no use here: their
 * weights have 8 bits, too few for an exact result, and they take no three channels. */
#include "kernels/device/cuda/pixels.cuh"

extern "C" {
#include "kernels/ops/resize/resize.h"
}

namespace warpq
{

constexpr int THREADS = 128;
constexpr int ROWS = 8;

template <class T> struct Resize {
    const T *input;
    T *output;
    struct image image;
    double row_scale, column_scale;
    int first, count; /* Rows of the output. */
    int pitch;
};

template <class T> __global__ void __launch_bounds__(THREADS) resize(Resize<T> job, unsigned across)
{
    struct RowPair {
        int64_t above, below;
        Real<T> share;
    };
    __shared__ RowPair pairs[ROWS];
    int top = int(blockIdx.x / across) * ROWS;
    if (threadIdx.x < ROWS) {
        between y = resize_between(job.first + top + threadIdx.x, job.row_scale, job.image.height);
        pairs[threadIdx.x] = {y.before * job.image.pitch, y.after * job.image.pitch,
                              Real<T>(y.share)};
    }
    __syncthreads();

    int element = int(blockIdx.x % across * THREADS + threadIdx.x);
    if (element >= job.pitch)
        return;
    int channels = job.image.channels;
    between x = resize_between(element / channels, job.column_scale, job.image.width);
    const T *left = job.input + x.before * channels + element % channels;
    const T *right = job.input + x.after * channels + element % channels;
    auto along_row = [&](int64_t row) {
        Real<T> before = real_of(left[row]);
        Real<T> after = real_of(right[row]);
        return RESIZE_MIX(before, after, Real<T>(x.share));
    };
    Real<T> reals[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        Real<T> above = along_row(pairs[r].above);
        Real<T> below = along_row(pairs[r].below);
        reals[r] = RESIZE_MIX(above, below, pairs[r].share);
    }
#pragma unroll
    for (int r = 0; r < ROWS; r++)
        if (top + r < job.count)
            job.output[int64_t{top + r} * job.pitch + element] = converted<T>(reals[r]);
}

static status run(const op_call *call, error *err)
{
    const auto &params = *static_cast<const resize_params *>(call->params);
    cudaError_t result = with_numeric_type(call->output_dtype, [&](auto zero) {
        using T = decltype(zero);
        Resize<T> job = {static_cast<const T *>(call->inputs[0]),
                         static_cast<T *>(call->output),
                         params.image,
                         double(params.image.height) / double(params.height),
                         double(params.image.width) / double(params.width),
                         int(call->first),
                         int(call->count),
                         int(params.width) * params.image.channels};
        unsigned across = blocks_for(job.pitch, THREADS);
        unsigned blocks = across * blocks_for(job.count, ROWS);
        resize<<<blocks, THREADS, 0, cuda_stream(call->device)>>>(job, across);
        return cudaGetLastError();
    });
    return from_cuda(result, "launch resize", err);
}

} // namespace warpq

extern "C" const op_kernels resize_cuda = {warpq::run, nullptr};
