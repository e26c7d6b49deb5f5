/* Radii up to 8, which a sigma of 2 has. Shared memory is too slow to be read once a tap. So after
 * the sums down the columns, each thread takes a run of one channel along one row, and keeps that
 * in registers too. */
#ifndef WARPQ_KERNELS_OPS_BLUR_RUNS_CUH
#define WARPQ_KERNELS_OPS_BLUR_RUNS_CUH

#include "kernels/ops/blur/taps.cuh"

namespace warpq
{

constexpr int RUN_MAX_CHANNELS = 4;
constexpr int RUN_THREADS = 256;
constexpr int RUN_PIXELS = 15;

/* On an H200, 32 rows in 3 blocks were a tenth slower. Check with `tests/bench/run blur`. */
constexpr int RUN_ROWS = 16;
constexpr int RUN_BLOCKS = 4;
constexpr int RUNS_IN_ROW = RUN_THREADS / RUN_ROWS;

/* A block makes these one below the other, and so finds its upper halo in the first-level cache. On
 * an H200, 1 and 4 were slower. */
constexpr int RUN_TILES = 2;

inline bool suits_runs(const blur_params &params)
{
    return 2 * params.radius < MANY_TAPS && params.image.channels <= RUN_MAX_CHANNELS;
}

/* A warp has two runs, an odd distance apart, in each of 16 rows. This pitch gives them a bank
 * each. The last runs of a row may read on into the next, for pixels that are not stored. */
struct RunTile {
    static constexpr int PITCH = RUN_THREADS + 2;
    static_assert(RUNS_IN_ROW * RUN_PIXELS < PITCH, "no run writes past its row");
    float at[RUN_ROWS * PITCH + (RUN_PIXELS + MANY_TAPS) * RUN_MAX_CHANNELS];

    __device__ static int start_of_run(unsigned channels)
    {
        unsigned run = threadIdx.x / RUN_ROWS;
        return int(run / channels * RUN_PIXELS * channels + run % channels);
    }

    /* Leaves each sum where its first tap lay. */
    __device__ void sum_along_rows(const Taps<float> &taps, int start, int channels, int width)
    {
        float *first = at + threadIdx.x % RUN_ROWS * PITCH + start;
        float sums[RUN_PIXELS] = {};
        if (start < width) {
            float values[RUN_PIXELS + MANY_TAPS - 1];
#pragma unroll
            for (int i = 0; i < RUN_PIXELS + MANY_TAPS - 1; i++)
                values[i] = first[i * channels];
            add_taps(taps, 0, values, sums);
        }
        __syncthreads();
#pragma unroll
        for (int i = 0; i < RUN_PIXELS; i++)
            if (start < width)
                first[i * channels] = sums[i];
    }
};

/* A block makes `width` columns, and its threads cover those with their halo. */
template <class T>
__global__ void __launch_bounds__(RUN_THREADS, RUN_BLOCKS)
    blur_runs(const __grid_constant__ Band<T> band, const __grid_constant__ Taps<float> taps,
              int width)
{
    __shared__ RunTile tile;
    const int channels = band.image.channels;
    const int thread = threadIdx.x;
    const Corner corner = band.corner(RUN_TILES * RUN_ROWS, width);
    const int element =
        border_element(band.border, band.image, corner.element - taps.radius * channels + thread);
    const int start = RunTile::start_of_run(channels);
#pragma unroll 1
    for (int64_t top = corner.row; top < min(corner.row + RUN_TILES * RUN_ROWS, band.end);
         top += RUN_ROWS) {
        float sums[RUN_ROWS] = {};
        if (element >= 0)
            add_column<MANY_TAPS>(band, taps, 0, top - taps.radius, element, sums);
#pragma unroll
        for (int r = 0; r < RUN_ROWS; r++)
            tile.at[r * RunTile::PITCH + thread] = sums[r];
        __syncthreads();
        tile.sum_along_rows(taps, start, channels, width);
        __syncthreads();

        if (thread >= width || corner.element + thread >= band.image.pitch)
            continue;
#pragma unroll
        for (int r = 0; r < RUN_ROWS; r++)
            sums[r] = tile.at[r * RunTile::PITCH + thread];
        store_means(band, taps, top, corner.element + thread, sums);
    }
}

template <class T>
static void launch_runs(const Band<T> &band, const Taps<float> &taps, cudaStream_t stream)
{
    int channels = band.image.channels;
    int in_runs = RUNS_IN_ROW / channels * channels * RUN_PIXELS;
    int width = std::min(RUN_THREADS - 2 * taps.radius * channels, in_runs) / 8 * 8;
    blur_runs<<<band.blocks(RUN_TILES * RUN_ROWS, width), RUN_THREADS, 0, stream>>>(band, taps,
                                                                                    width);
}

} // namespace warpq

#endif
