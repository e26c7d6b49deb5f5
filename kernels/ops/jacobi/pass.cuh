/* A warp walks down a strip of the grid with all of a pass's iterations in its registers. Each new
 * row completes one row of the first iteration, which completes one of the second, and so on. A
 * lane has 16 bytes of each row, and the lanes at both ends serve only as halo. */
#ifndef WARPQ_KERNELS_OPS_JACOBI_PASS_CUH
#define WARPQ_KERNELS_OPS_JACOBI_PASS_CUH

#include "kernels/device/cuda/cooperative.cuh"

extern "C" {
#include "kernels/ops/jacobi/jacobi.h"
}

namespace warpq
{

constexpr int PASS_THREADS = 128;
constexpr int PASS_BLOCKS = 3;
constexpr int ROWS_IN_FLIGHT = 3;
constexpr int MIN_TILE_ROWS = 2;

template <class T, int DEPTH, bool MEASURES> class Strip
{
    static constexpr int N = PACK_BYTES / sizeof(T);
    static constexpr int HALO = (DEPTH + N - 1) / N * N;
    using Cells = Pack<T, N>;
    using Bits = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;

    /* A run of rows, counted from the tile's first. */
    struct Rows {
        int first;
        unsigned count;

        __device__ Rows(int64_t from, int64_t end)
            : first(int(max(from, int64_t{-2 * DEPTH}))),
              count(unsigned(max(min(end, int64_t{INT_MAX / 2}) - first, int64_t{0})))
        {
        }

        __device__ bool has(int row) const
        {
            return unsigned(row - first) < count;
        }
    };

    const jacobi_pass &pass;
    const int width, levels;
    const int left; /* The column of the first lane's first cell. */
    const int64_t top;
    const Rows made, moving, at_hand; /* The last are needed, and are the member's own. */
    const T *const from;
    T *const to;
    Cells *const lanes; /* The warp's shared memory. */
    Cells older[DEPTH] = {}, newer[DEPTH] = {};
    Bits moves[DEPTH] = {};

    /* Rows need not be aligned, so lanes take neighbouring cells from memory. */
    template <bool INNER> __device__ Cells load(int row) const
    {
        Cells cells = {};
        const T *start = from + int64_t{row} * width;
        if (!INNER && !at_hand.has(row)) {
            start = static_cast<const T *>(
                row < int(made.count) + levels ? jacobi_row(&pass, top + row, sizeof(T)) : nullptr);
            if (!start)
                return cells;
        }
        int column = left + int(lane_in_warp());
#pragma unroll
        for (int i = 0; i < N; i++)
            if (INNER || unsigned(column + 32 * i) < unsigned(width))
                cells.at[i] = __ldca(start + column + 32 * i);
        return cells;
    }

    __device__ Cells bring_together(Cells loaded) const
    {
        __syncwarp();
#pragma unroll
        for (int i = 0; i < N; i++)
            reinterpret_cast<T *>(lanes)[lane_in_warp() + 32 * i] = loaded.at[i];
        __syncwarp();
        return lanes[lane_in_warp()];
    }

    template <bool INNER> __device__ void store(int row, Cells cells) const
    {
        __syncwarp();
        lanes[lane_in_warp()] = cells;
        __syncwarp();
        T *start = to + int64_t{row} * width + left;
#pragma unroll
        for (int i = 0; i < N; i++)
            if (int place = HALO + int(lane_in_warp()) + 32 * i;
                place < HALO + COLUMNS && (INNER || left + place < width))
                start[place] = reinterpret_cast<const T *>(lanes)[place];
    }

    __device__ static Bits bits_of(T move)
    {
        if constexpr (sizeof(T) == 4)
            return __float_as_uint(fabsf(move));
        else
            return __double_as_longlong(fabs(move));
    }

    /* `below` is the row after `newer[level]`, which is `row`. With INNER, every cell moves. */
    template <bool INNER> __device__ Cells iterate(int level, int row, Cells below)
    {
        Cells centre = newer[level];
        T before = __shfl_up_sync(ALL_LANES, centre.at[N - 1], 1);
        T after = __shfl_down_sync(ALL_LANES, centre.at[0], 1);
        bool row_moves = level < levels && moving.has(row);
        Cells next = centre;
        Bits most = 0;
#pragma unroll
        for (int i = 0; i < N; i++) {
            int column = left + int(lane_in_warp()) * N + i;
            T sides = (i > 0 ? centre.at[i - 1] : before) + (i < N - 1 ? centre.at[i + 1] : after);
            T mean = times((older[level].at[i] + below.at[i]) + sides, T(0.25));
            bool cell_moves = INNER || (row_moves && column > 0 && column < width - 1);
            next.at[i] = cell_moves ? mean : centre.at[i];
            most = max(most, cell_moves ? bits_of(mean - centre.at[i]) : 0);
        }
        if (MEASURES && made.has(row))
            moves[level] = max(moves[level], most);
        older[level] = centre;
        newer[level] = below;
        return next;
    }

    template <bool INNER> __device__ void take_rows(int row, Cells (&loaded)[ROWS_IN_FLIGHT])
    {
#pragma unroll
        for (int r = 0; r < ROWS_IN_FLIGHT; r++) {
            Cells cells = bring_together(loaded[r]);
            loaded[r] = load<INNER>(row + r + ROWS_IN_FLIGHT);
#pragma unroll
            for (int level = 0; level < DEPTH; level++)
                cells = iterate<INNER>(level, row + r - 1 - level, cells);
            if (made.has(row + r - DEPTH))
                store<INNER>(row + r - DEPTH, cells);
        }
    }

    __device__ void raise_moves() const
    {
        bool is_halo = lane_in_warp() * N - HALO >= unsigned(COLUMNS);
#pragma unroll
        for (int level = 0; level < DEPTH; level++) {
            unsigned long long most = is_halo ? 0 : moves[level];
            if constexpr (sizeof(T) == 4)
                most = __double_as_longlong(__uint_as_float(unsigned(most)));
#pragma unroll
            for (int distance = 16; distance > 0; distance /= 2)
                most = max(most, __shfl_xor_sync(ALL_LANES, most, distance));
            if (lane_in_warp() == 0 && most > __ldcg(&pass.moves->bits[level]))
                atomicMax(&pass.moves->bits[level], most);
        }
    }

  public:
    static constexpr int COLUMNS = 32 * N - 2 * HALO;

    __device__ Strip(const jacobi_pass &of, int strip, int64_t first_row, int count, void *shared)
        : pass(of), width(of.width), levels(of.levels), left(strip * COLUMNS - HALO),
          top(first_row), made(0, count),
          moving(1 - of.first - top, of.height - 1 - of.first - top),
          at_hand(max(-top, int64_t{-levels}), min(of.count - top, int64_t{count + levels})),
          from(static_cast<const T *>(of.from) + top * width),
          to(static_cast<T *>(of.to) + top * width), lanes(static_cast<Cells *>(shared))
    {
    }

    __device__ void walk()
    {
        Cells loaded[ROWS_IN_FLIGHT];
#pragma unroll
        for (int r = 0; r < ROWS_IN_FLIGHT; r++)
            loaded[r] = load<false>(r - levels);
        bool off_the_sides = levels == DEPTH && left > 0 && left + 32 * N < width;
#pragma unroll 1
        for (int row = -levels; row < int(made.count) + DEPTH; row += ROWS_IN_FLIGHT) {
            if (off_the_sides && moving.has(row - DEPTH) && moving.has(row + ROWS_IN_FLIGHT) &&
                at_hand.has(row + ROWS_IN_FLIGHT) && at_hand.has(row + 2 * ROWS_IN_FLIGHT - 1))
                take_rows<true>(row, loaded);
            else
                take_rows<false>(row, loaded);
        }
        if constexpr (MEASURES)
            raise_moves();
    }
};

/* The blocks that a pass can keep busy. */
template <class T, int DEPTH> uint64_t blocks_for_pass(const jacobi_pass &pass)
{
    uint64_t strips = blocks_for(pass.width, Strip<T, DEPTH, false>::COLUMNS);
    uint64_t tiles = strips * ((pass.bottom - pass.top + MIN_TILE_ROWS - 1) / MIN_TILE_ROWS);
    return (tiles + PASS_THREADS / 32 - 1) / (PASS_THREADS / 32);
}

/* Strips are cut into as many tiles as give each warp one, since each cut repeats a halo. */
template <class T, int DEPTH, bool MEASURES> __device__ void make_pass(const jacobi_pass &pass)
{
    using Walker = Strip<T, DEPTH, MEASURES>;
    __shared__ Pack<char, PACK_BYTES> shared[PASS_THREADS];
    unsigned strips = (pass.width + Walker::COLUMNS - 1) / Walker::COLUMNS;
    unsigned cuts = max(warps_in_grid() / strips, 1U);
    int64_t rows = min((pass.bottom - pass.top + cuts - 1) / cuts, int64_t{INT_MAX / 4});
    for (unsigned tile = thread_in_grid() / 32;; tile += warps_in_grid()) {
        int64_t top = pass.top + tile / strips * rows;
        if (top >= pass.bottom)
            return;
        Walker(pass, tile % strips, top, int(min(rows, pass.bottom - top)),
               &shared[threadIdx.x / 32 * 32])
            .walk();
    }
}

template <class T, int DEPTH, bool MEASURES>
__global__ void __launch_bounds__(PASS_THREADS, PASS_BLOCKS)
    jacobi_once(const __grid_constant__ jacobi_pass pass)
{
    make_pass<T, DEPTH, MEASURES>(pass);
}

template <class T, int DEPTH, bool MEASURES>
void launch_once(const jacobi_pass &pass, int multiprocessors, cudaStream_t stream)
{
    unsigned blocks =
        std::min<uint64_t>(blocks_for_pass<T, DEPTH>(pass), PASS_BLOCKS * multiprocessors);
    jacobi_once<T, DEPTH, MEASURES><<<blocks, PASS_THREADS, 0, stream>>>(pass);
}

} // namespace warpq

#endif
