/* A point that has escaped never comes back. So a thread iterates in strides with no test, and only
 * repeats the stride in which its point left, step by step. */
#include "kernels/device/cuda/types.cuh"

extern "C" {
#include "kernels/ops/mandelbrot/mandelbrot.h"
}

namespace warpq
{

/* A warp covers 8 x 4 pixels, which escape at more nearly the same time than 32 in a row. */
constexpr int BLOCK_WIDTH = 8;
constexpr int BLOCK_HEIGHT = 16;

constexpr int STRIDE = 64;
constexpr int CAREFUL_START = 16; /* Most of a wide view has left by then. */

template <class R> struct Orbit {
    R cx, cy, x, y;

    /* Doubling is exact, so this one multiply-add may be fused. */
    __device__ void step()
    {
        R product = times(x, y);
        x = times(x, x) - times(y, y) + cx;
        y = 2 * product + cy;
    }

    /* Not after an overflow, which leaves NaN. */
    __device__ bool is_inside() const
    {
        return times(x, x) + times(y, y) <= 4;
    }

    __device__ int step_while_inside(int n, int end)
    {
#pragma unroll 2
        for (; n < end && is_inside(); n++)
            step();
        return n;
    }
};

template <class R> __device__ int escape(R cx, R cy, int iterations)
{
    Orbit<R> orbit = {cx, cy, cx, cy};
    int n = orbit.step_while_inside(1, min(iterations, CAREFUL_START));
    if (n < CAREFUL_START)
        return n;
#pragma unroll 1
    for (; n + STRIDE <= iterations; n += STRIDE) {
        Orbit<R> ahead = orbit;
#pragma unroll
        for (int i = 0; i < STRIDE; i++)
            ahead.step();
        if (!ahead.is_inside())
            break;
        orbit = ahead;
    }
    return orbit.step_while_inside(n, iterations);
}

template <class R>
__global__ void __launch_bounds__(BLOCK_WIDTH *BLOCK_HEIGHT)
    mandelbrot(mandelbrot_params view, int first, int count, unsigned across, int32_t *counts)
{
    int column = int(blockIdx.x % across * BLOCK_WIDTH + threadIdx.x);
    int row = int(blockIdx.x / across * BLOCK_HEIGHT + threadIdx.y);
    if (column < view.width && row < count)
        counts[row * view.width + column] =
            escape(R(mandelbrot_real(&view, column)), R(mandelbrot_imaginary(&view, first + row)),
                   int(view.iterations));
}

static status run(const op_call *call, error *err)
{
    const auto &view = *static_cast<const mandelbrot_params *>(call->params);
    auto *kernel = view.precision == MANDELBROT_FLOAT32 ? mandelbrot<float> : mandelbrot<double>;
    unsigned across = blocks_for(view.width, BLOCK_WIDTH);
    unsigned blocks = across * blocks_for(call->count, BLOCK_HEIGHT);
    kernel<<<blocks, dim3(BLOCK_WIDTH, BLOCK_HEIGHT), 0, cuda_stream(call->device)>>>(
        view, int(call->first), int(call->count), across, static_cast<int32_t *>(call->output));
    return from_cuda(cudaGetLastError(), "launch mandelbrot", err);
}

} // namespace warpq

extern "C" const op_kernels mandelbrot_cuda = {warpq::run, nullptr};
