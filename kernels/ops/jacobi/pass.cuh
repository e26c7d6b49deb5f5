/* A block holds a tile of the grid in its registers through all of a pass's iterations. Each spoils
 * one more ring of cells, so the tile's rim is a halo, and only its middle is stored. A lane has 16
 * bytes of each of its warp's rows; it gets its neighbours' by shuffles, and other warps' through
 * shared memory. */
#ifndef WARPQ_KERNELS_OPS_JACOBI_PASS_CUH
#define WARPQ_KERNELS_OPS_JACOBI_PASS_CUH

#include "kernels/device/cuda/cooperative.cuh"

extern "C" {
#include "kernels/ops/jacobi/jacobi.h"
}

namespace warpq
{

constexpr int WARP_ROWS = 8;

/* On an H200, 12 warps in 2 blocks were 4% faster on a large grid, and a fifth slower on a small
 * one. Check with `tests/bench/run jacobi`. */
constexpr int PASS_WARPS = 8;
constexpr int PASS_BLOCKS = 3;
constexpr int PASS_THREADS = 32 * PASS_WARPS;

template <class T, int DEPTH, bool MEASURES> class Tile
{
    static constexpr int N = PACK_BYTES / sizeof(T);
    static constexpr int HALO_COLUMNS = (DEPTH + N - 1) / N * N;
    using Cells = Pack<T, N>;
    using Bits = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;

  public:
    static constexpr int COLUMNS = 32 * N - 2 * HALO_COLUMNS;
    static constexpr int ROWS = PASS_WARPS * WARP_ROWS - 2 * DEPTH;

    struct Shared {
        Cells turning[PASS_WARPS][32];
        Cells rims[2][PASS_WARPS][2][32]; /* Each warp's first and last row, by turns. */
        Bits moves[MEASURES ? DEPTH : 1][PASS_THREADS];
    };

  private:
    const jacobi_pass &pass;
    Shared &shared;
    const int lane = lane_in_warp(), warp = threadIdx.x / 32;
    const int left;     /* The column of the first lane's first cell. */
    const int64_t top;  /* The warp's first row, counted from the member's. */
    const int64_t made; /* The end of the rows that the tile stores. */
    Cells cells[WARP_ROWS];

    /* Rows need not be aligned, so lanes take neighbouring cells from memory, and then swap. With
     * INNER, the whole tile lies among the member's own cells that move. */
    template <bool INNER> __device__ void load()
    {
        const int width = pass.width;
        const T *start = static_cast<const T *>(pass.from) + top * width;
#pragma unroll
        for (int r = 0; r < WARP_ROWS; r++, start += width) {
            bool is_needed = top + r >= pass.top - pass.levels && top + r < made + pass.levels;
            auto *row = INNER ? start
                              : static_cast<const T *>(
                                    is_needed ? jacobi_row(&pass, top + r, sizeof(T)) : nullptr);
#pragma unroll
            for (int i = 0; i < N; i++) {
                int column = left + lane + 32 * i;
                bool exists = INNER || (row && unsigned(column) < unsigned(width));
                cells[r].at[i] = exists ? __ldca(row + column) : 0;
            }
        }
#pragma unroll
        for (Cells &row : cells) {
            __syncwarp();
#pragma unroll
            for (int i = 0; i < N; i++)
                reinterpret_cast<T *>(shared.turning[warp])[lane + 32 * i] = row.at[i];
            __syncwarp();
            row = shared.turning[warp][lane];
        }
    }

    template <bool INNER> __device__ void store() const
    {
        const int width = pass.width;
        const int rows = int(min(made - top, int64_t{WARP_ROWS}));
        T *start = static_cast<T *>(pass.to) + top * width + left;
#pragma unroll
        for (int r = 0; r < WARP_ROWS; r++, start += width) {
            if (warp * WARP_ROWS + r < DEPTH || r >= rows)
                continue;
            __syncwarp();
            shared.turning[warp][lane] = cells[r];
            __syncwarp();
#pragma unroll
            for (int i = 0, place = HALO_COLUMNS + lane; i < N; i++, place += 32)
                if (place < HALO_COLUMNS + COLUMNS && (INNER || left + place < width))
                    start[place] = reinterpret_cast<const T *>(shared.turning[warp])[place];
        }
    }

    /* A bit for each of the lane's cells that is not on the grid's edge, or beyond it. */
    __device__ unsigned find_moving() const
    {
        unsigned in_row = 0;
        unsigned moving = 0;
#pragma unroll
        for (int i = 0, column = left + lane * N; i < N; i++, column++)
            in_row |= unsigned(column > 0 && column < pass.width - 1) << i;
#pragma unroll
        for (int r = 0; r < WARP_ROWS; r++)
            if (int64_t row = pass.first + top + r; row > 0 && row < pass.height - 1)
                moving |= in_row << r * N;
        return moving;
    }

    __device__ static Bits bits_of(T move)
    {
        if constexpr (sizeof(T) == 4)
            return __float_as_uint(fabsf(move));
        else
            return __double_as_longlong(fabs(move));
    }

    /* Returns the largest move in the lane's first `counted` rows. */
    template <bool INNER> __device__ Bits iterate(int level, unsigned moving, int counted)
    {
        auto &rims = shared.rims[level % 2];
        rims[warp][0][lane] = cells[0];
        rims[warp][1][lane] = cells[WARP_ROWS - 1];
        __syncthreads();
        Cells above = rims[max(warp - 1, 0)][1][lane];
        Bits most = 0;
#pragma unroll
        for (int r = 0; r < WARP_ROWS; r++) {
            Cells row = cells[r];
            Cells below =
                r + 1 < WARP_ROWS ? cells[r + 1] : rims[min(warp + 1, PASS_WARPS - 1)][0][lane];
            T before = __shfl_up_sync(ALL_LANES, row.at[N - 1], 1);
            T after = __shfl_down_sync(ALL_LANES, row.at[0], 1);
#pragma unroll
            for (int i = 0; i < N; i++) {
                T sides = (i > 0 ? row.at[i - 1] : before) + (i < N - 1 ? row.at[i + 1] : after);
                T mean = times((above.at[i] + below.at[i]) + sides, T(0.25));
                bool moves = INNER || (moving >> (r * N + i) & 1);
                cells[r].at[i] = moves ? mean : row.at[i];
                if (moves && (INNER || r < counted))
                    most = max(most, bits_of(mean - row.at[i]));
            }
            above = row;
        }
        return most;
    }

    template <bool INNER> __device__ void make()
    {
        static_assert(!MEASURES || DEPTH % WARP_ROWS == 0, "no warp is partly halo");
        const bool is_halo = unsigned(lane * N - HALO_COLUMNS) >= COLUMNS ||
                             unsigned(warp * WARP_ROWS - DEPTH) >= ROWS;
        const unsigned moving = INNER ? 0 : find_moving();
        const int counted = int(min(made - top, int64_t{WARP_ROWS}));
        load<INNER>();
#pragma unroll 1
        for (int level = 0, levels = pass.levels; level < levels; level++) {
            Bits most = iterate<INNER>(level, moving, counted);
            if constexpr (MEASURES)
                if (Bits &own = shared.moves[level][threadIdx.x]; !is_halo)
                    own = max(own, most);
        }
        store<INNER>();
        __syncthreads();
    }

    __device__ Tile(const jacobi_pass &of, Shared &memory, int64_t first_row, int first_column)
        : pass(of), shared(memory), left(first_column - HALO_COLUMNS),
          top(first_row - DEPTH + warp * WARP_ROWS), made(min(first_row + ROWS, of.bottom))
    {
    }

    __device__ bool is_inner(int64_t first_row) const
    {
        return left > 0 && left + 32 * N < pass.width && first_row > DEPTH &&
               first_row + ROWS <= pass.bottom && first_row + ROWS + DEPTH < pass.count;
    }

    /* Each warp takes one iteration's. */
    __device__ static void raise_moves(const Shared &shared, jacobi_moves *moves)
    {
        for (int level = threadIdx.x / 32; level < DEPTH; level += PASS_WARPS) {
            unsigned long long most = 0;
            for (int thread = lane_in_warp(); thread < PASS_THREADS; thread += 32)
                most = max(most, static_cast<unsigned long long>(shared.moves[level][thread]));
            if constexpr (sizeof(T) == 4)
                most = __double_as_longlong(__uint_as_float(unsigned(most)));
            most =
                merge_over_warp(most, [](auto own, auto theirs) { return max(own, theirs(own)); });
            if (lane_in_warp() == 0)
                atomicMax(&moves->bits[level], most);
        }
    }

  public:
    __host__ __device__ static uint64_t count(const jacobi_pass &pass)
    {
        return uint64_t((pass.width + COLUMNS - 1) / COLUMNS) *
               ((pass.bottom - pass.top + ROWS - 1) / ROWS);
    }

    /* The block's share of a pass. */
    __device__ static void make_all(const jacobi_pass &pass)
    {
        __shared__ Shared shared;
        for (int level = 0; level < DEPTH && MEASURES; level++)
            shared.moves[level][threadIdx.x] = 0;
        const unsigned across = (pass.width + COLUMNS - 1) / COLUMNS;
        for (unsigned index = blockIdx.x, end = count(pass); index < end; index += gridDim.x) {
            int64_t first_row = pass.top + int64_t{index / across} * ROWS;
            Tile tile(pass, shared, first_row, index % across * COLUMNS);
            tile.is_inner(first_row) ? tile.make<true>() : tile.make<false>();
        }
        if constexpr (MEASURES)
            raise_moves(shared, pass.moves);
    }
};

template <class T, int DEPTH, bool MEASURES>
__global__ void __launch_bounds__(PASS_THREADS, PASS_BLOCKS)
    jacobi_once(const __grid_constant__ jacobi_pass pass)
{
    Tile<T, DEPTH, MEASURES>::make_all(pass);
}

/* Blocks end often, so that an exchange finds room beside them. */
template <class T, int DEPTH, bool MEASURES>
void launch_once(const jacobi_pass &pass, cudaStream_t stream)
{
    uint64_t tiles = Tile<T, DEPTH, MEASURES>::count(pass);
    jacobi_once<T, DEPTH, MEASURES>
        <<<std::min<uint64_t>(tiles, 16384), PASS_THREADS, 0, stream>>>(pass);
}

} // namespace warpq

#endif
