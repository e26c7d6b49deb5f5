/* A block turns a tile of cells through shared memory, so that it reads and writes along rows.
 * Types do not matter here: a cell moves as the widest words that it can be cut into. */
#include "kernels/device/cuda/types.cuh"

extern "C" {
#include "kernels/ops/transpose/transpose.h"
}

namespace warpq
{

constexpr int THREADS = 256;
constexpr int SECTOR_BYTES = 32;

/* A matrix thinner than this would leave most of a tile empty. */
constexpr int MIN_TILED_SIDE = 16;

/* A block's cells of the input, of WORDS words each.
 *
 * Where the output's rows do not start on a sector, two blocks would each write part of one. With
 * SKEWED, a block starts each of its rows that much earlier, and reads LEAD more rows of the input
 * for it. */
template <class W, int WORDS_IN_CELL, bool SKEWED = false> struct Tile {
    using Word = W;
    static constexpr int WORDS = WORDS_IN_CELL;
    static constexpr int CELL_BYTES = sizeof(Word) * WORDS;
    static constexpr int ROWS = CELL_BYTES > 8 ? 32 : 64;
    static constexpr int COLUMNS = ROWS;
    static constexpr int LEAD = SKEWED ? SECTOR_BYTES / CELL_BYTES : 0;
    static constexpr int WARPS = sizeof(Word) < 4 ? 8 : 16;

    /* The padding spreads a column over all banks. */
    Word words[LEAD + ROWS][COLUMNS * WORDS + (sizeof(Word) < 4 ? 4 / sizeof(Word) : WORDS)];
};

/* The part of the input that a call turns. */
template <class Word> struct Strip {
    const Word *input;
    Word *output;
    int64_t rows, columns;
    int64_t input_pitch; /* Words. */
};

/* With WHOLE, the tile has no cell outside the strip, and nothing needs a check. */
template <bool WHOLE, class T>
__device__ void turn(Strip<typename T::Word> strip, int64_t top, int64_t left, T &tile)
{
    constexpr int WORDS = T::WORDS;
    int first = WHOLE || top > 0 ? -T::LEAD : 0;
    int rows = WHOLE ? T::ROWS : int(min(strip.rows - top, int64_t{T::ROWS}));
    int columns = WHOLE ? T::COLUMNS : int(min(strip.columns - left, int64_t{T::COLUMNS}));
    int lane = threadIdx.x % 32;
    int warp = threadIdx.x / 32 % T::WARPS;

    auto *from = strip.input + (top - T::LEAD + warp) * strip.input_pitch + left * WORDS + lane;
#pragma unroll
    for (int r = -T::LEAD; r < T::ROWS; r += T::WARPS, from += T::WARPS * strip.input_pitch)
#pragma unroll
        for (int w = 0; w < T::COLUMNS * WORDS; w += 32)
            if (r + warp >= first && r + warp < rows && w + lane < columns * WORDS)
                tile.words[T::LEAD + r + warp][w + lane] = __ldg(from + w);
    __syncthreads();

    auto *to = strip.output + ((left + warp) * strip.rows + top) * WORDS;
#pragma unroll
    for (int c = 0; c < T::COLUMNS; c += T::WARPS, to += T::WARPS * strip.rows * WORDS) {
        int skew = T::LEAD ? reinterpret_cast<uintptr_t>(to) % SECTOR_BYTES / T::CELL_BYTES : 0;
#pragma unroll
        for (int w = 0; w < T::ROWS * WORDS; w += 32) {
            int word = w + lane - skew;
            if (WHOLE || (c + warp < columns && word >= first && word < rows * WORDS))
                to[word] = tile.words[T::LEAD + word / WORDS][(c + warp) * WORDS + word % WORDS];
        }
    }
}

/* Consecutive blocks write beside each other. */
template <class T>
__global__ void __launch_bounds__(32 * T::WARPS)
    transpose(Strip<typename T::Word> strip, unsigned down)
{
    __shared__ T tile;
    int64_t top = int64_t{blockIdx.x % down} * T::ROWS;
    int64_t left = int64_t{blockIdx.x / down} * T::COLUMNS;
    if (top >= T::LEAD && top + T::ROWS <= strip.rows && left + T::COLUMNS <= strip.columns)
        turn<true>(strip, top, left, tile);
    else
        turn<false>(strip, top, left, tile);
}

/* One thread a word of the output. */
template <class Word> __global__ void transpose_directly(Strip<Word> strip, uint64_t words)
{
    uint64_t i = thread_in_grid();
    uint64_t cell = i / words;
    uint64_t column = cell / strip.rows;
    if (column < uint64_t(strip.columns))
        strip.output[i] =
            strip.input[cell % strip.rows * strip.input_pitch + column * words + i % words];
}

template <class T> static void launch_tiled(Strip<typename T::Word> strip, cudaStream_t stream)
{
    unsigned down = blocks_for(strip.rows + T::LEAD, T::ROWS);
    unsigned blocks = down * blocks_for(strip.columns, T::COLUMNS);
    transpose<T><<<blocks, 32 * T::WARPS, 0, stream>>>(strip, down);
}

template <class Word> static void launch(const op_call *call, const transpose_params &x)
{
    uint64_t words = x.cell_bytes / sizeof(Word);
    Strip<Word> strip = {static_cast<const Word *>(call->inputs[0]) + call->first * words,
                         static_cast<Word *>(call->output), int64_t(x.rows), int64_t(call->count),
                         int64_t(x.columns * words)};
    cudaStream_t stream = cuda_stream(call->device);
    bool thin = strip.rows < MIN_TILED_SIDE || strip.columns < MIN_TILED_SIDE;
    if constexpr (sizeof(Word) >= 4)
        if (!thin && words == 1 &&
            (x.rows * sizeof(Word) | reinterpret_cast<uintptr_t>(call->output)) % SECTOR_BYTES != 0)
            return launch_tiled<Tile<Word, 1, true>>(strip, stream);
    if (!thin && words == 1)
        return launch_tiled<Tile<Word, 1>>(strip, stream);
    if (!thin && words == 3)
        return launch_tiled<Tile<Word, 3>>(strip, stream);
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
