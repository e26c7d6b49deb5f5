/* A block turns a square of cells through shared memory, so that it reads and writes along rows.
 * Types do not matter here: a cell moves as the widest words that it can be cut into. */
#include "kernels/device/cuda/types.cuh"

extern "C" {
#include "kernels/ops/transpose/transpose.h"
}

#ifndef T_SIDE
#define T_SIDE 64
#define T_WARPS 8
#endif

namespace warpq
{

constexpr int WARPS = T_WARPS;
constexpr int THREADS = 32 * WARPS;

/* A matrix thinner than this would leave most of a square empty. */
constexpr uint64_t MIN_TILED_SIDE = 16;

template <class Word, int WORDS> constexpr int side_for = sizeof(Word) * WORDS <= 8 ? T_SIDE : 32;

/* The part of the input that a call turns. */
template <class Word> struct Strip {
    const Word *input;
    Word *output;
    uint64_t rows, columns;
    uint64_t input_pitch; /* Words. */
};

/* With WHOLE, the square has no cell outside the strip, and nothing needs a check. */
template <bool WHOLE, int WORDS, class Word, int SIDE, int STRIDE>
__device__ void turn(Strip<Word> strip, uint64_t top, uint64_t left, Word (&square)[SIDE][STRIDE])
{
    int rows = WHOLE ? SIDE : int(min(strip.rows - top, uint64_t{SIDE}));
    int columns = WHOLE ? SIDE : int(min(strip.columns - left, uint64_t{SIDE}));
    int lane = threadIdx.x % 32;
    int warp = threadIdx.x / 32;

    const Word *from = strip.input + (top + warp) * strip.input_pitch + left * WORDS + lane;
#pragma unroll
    for (int r = 0; r < SIDE; r += WARPS, from += WARPS * strip.input_pitch)
#pragma unroll
        for (int w = 0; w < SIDE * WORDS; w += 32)
            if (WHOLE || (r + warp < rows && w + lane < columns * WORDS))
                square[r + warp][w + lane] = __ldg(from + w);
    __syncthreads();

    Word *to = strip.output + ((left + warp) * strip.rows + top) * WORDS + lane;
#pragma unroll
    for (int c = 0; c < SIDE; c += WARPS, to += WARPS * strip.rows * WORDS)
#pragma unroll
        for (int w = 0; w < SIDE * WORDS; w += 32)
            if (WHOLE || (c + warp < columns && w + lane < rows * WORDS))
                to[w] = square[(w + lane) / WORDS][(c + warp) * WORDS + (w + lane) % WORDS];
}

/* Consecutive blocks write beside each other, so where an odd width makes them share a sector, its
 * parts meet in the cache. */
template <class Word, int WORDS>
__global__ void __launch_bounds__(THREADS) transpose(Strip<Word> strip, unsigned down)
{
    constexpr int SIDE = side_for<Word, WORDS>;
    /* This padding spreads a column over all banks. */
    constexpr int PADDING = sizeof(Word) < 4 ? 4 / sizeof(Word) : WORDS;
    __shared__ Word square[SIDE][SIDE * WORDS + PADDING];
    uint64_t top = uint64_t{blockIdx.x % down} * SIDE;
    uint64_t left = uint64_t{blockIdx.x / down} * SIDE;
    if (top + SIDE <= strip.rows && left + SIDE <= strip.columns)
        turn<true, WORDS>(strip, top, left, square);
    else
        turn<false, WORDS>(strip, top, left, square);
}

/* One thread a word of the output. */
template <class Word> __global__ void transpose_directly(Strip<Word> strip, uint64_t words)
{
    uint64_t i = thread_in_grid();
    uint64_t cell = i / words;
    uint64_t column = cell / strip.rows;
    if (column < strip.columns)
        strip.output[i] =
            strip.input[cell % strip.rows * strip.input_pitch + column * words + i % words];
}

template <int WORDS, class Word> static void launch_tiled(Strip<Word> strip, cudaStream_t stream)
{
    unsigned down = blocks_for(strip.rows, side_for<Word, WORDS>);
    unsigned blocks = down * blocks_for(strip.columns, side_for<Word, WORDS>);
    transpose<Word, WORDS><<<blocks, THREADS, 0, stream>>>(strip, down);
}

template <class Word> static void launch(const op_call *call, const transpose_params &x)
{
    uint64_t words = x.cell_bytes / sizeof(Word);
    Strip<Word> strip = {static_cast<const Word *>(call->inputs[0]) + call->first * words,
                         static_cast<Word *>(call->output), x.rows, call->count, x.columns * words};
    cudaStream_t stream = cuda_stream(call->device);
    bool thin = strip.rows < MIN_TILED_SIDE || strip.columns < MIN_TILED_SIDE;
    if (!thin && words == 1)
        return launch_tiled<1>(strip, stream);
    if (!thin && words == 3)
        return launch_tiled<3>(strip, stream);
    unsigned blocks = blocks_for(strip.rows * strip.columns * words, THREADS);
    transpose_directly<<<blocks, THREADS, 0, stream>>>(strip, words);
}

static status run(const op_call *call, error *err)
{
    const auto &x = *static_cast<const transpose_params *>(call->params);
    uint64_t bits = x.cell_bytes | reinterpret_cast<uintptr_t>(call->inputs[0]) |
                    reinterpret_cast<uintptr_t>(call->output);
    if (bits % 8 == 0)
        launch<uint64_t>(call, x);
    else if (bits % 4 == 0)
        launch<uint32_t>(call, x);
    else if (bits % 2 == 0)
        launch<uint16_t>(call, x);
    else
        launch<uint8_t>(call, x);
    return from_cuda(cudaGetLastError(), "launch transpose", err);
}

} // namespace warpq

extern "C" const op_kernels transpose_cuda = {warpq::run, nullptr};
