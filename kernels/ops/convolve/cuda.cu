/* A block stages a tile of the image in shared memory. For each column of the mask, a thread reads
 * one column of the tile into registers, and uses each value for every row of the mask. A large
 * mask is taken in patches, with a tile for each. */
#include <cuda_pipeline_primitives.h>

#include "kernels/device/cuda/band.cuh"

extern "C" {
#include "kernels/ops/convolve/convolve.h"
}

#ifndef C_THREADS
#define C_THREADS 128
#define C_ROWS(P) 16
#endif

namespace warpq
{

constexpr int THREADS = C_THREADS;
constexpr int MAX_HALO = 64; /* Elements that a tile is wider than its block. */

/* Rows this short would leave most of a tile empty. */
constexpr int MIN_TILED_PITCH = 16;

template <class T, int PATCH_ROWS>
constexpr int rows_per_thread = sizeof(Real<T>) == 8 ? 16 : C_ROWS(PATCH_ROWS);

/* Column by column, padded with zeros. Every thread wants the same weight at the same time, which
 * constant memory gives at no cost. Jobs' kernels never overlap, so one copy serves them all. */
struct Weights {
    static constexpr int STRIDE = 64;
    float floats[MASK_MAX_SIDE * STRIDE];
    double doubles[MASK_MAX_SIDE * STRIDE];

    template <class R> __device__ R at(int row, int column) const
    {
        if constexpr (std::is_same_v<R, float>)
            return floats[column * STRIDE + row];
        else
            return doubles[column * STRIDE + row];
    }
};

__constant__ Weights weights;

__global__ void arrange_mask(convolve_params params, const double *mask, Weights *to)
{
    int row = threadIdx.x;
    double weight = row < params.rows ? convolve_weight(&params, mask, row, blockIdx.x) : 0;
    to->floats[thread_in_grid()] = float(weight);
    to->doubles[thread_in_grid()] = weight;
}

template <class T, int ROWS, int WIDTH>
__device__ void stage_column(const Band<T> &band, int64_t top, int element,
                             Real<T> (&tile)[ROWS][WIDTH], int place)
{
    if (element < 0 || !band.holds(top, ROWS)) {
#pragma unroll 4
        for (int r = 0; r < ROWS; r++)
            tile[r][place] = band.at(top + r, element);
        return;
    }
    const T *column = band.from(top, element);
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
        const T *from = column + int64_t{r} * band.image.pitch;
        if constexpr (std::is_same_v<T, Real<T>>)
            __pipeline_memcpy_async(&tile[r][place], from, sizeof(T));
        else
            tile[r][place] = real_of(*from);
    }
}

template <class T, int PATCH_ROWS>
__global__ void __launch_bounds__(THREADS)
    convolve(Band<T> band, int rows, int columns, int patch_columns)
{
    constexpr int ROWS = rows_per_thread<T, PATCH_ROWS>;
    constexpr int TILE_ROWS = ROWS + PATCH_ROWS - 1;
    __shared__ Real<T> tile[TILE_ROWS][THREADS + MAX_HALO];
    const int channels = band.image.channels;
    const int thread = threadIdx.x;
    Corner corner = band.corner(ROWS, THREADS);
    Real<T> sums[ROWS] = {};

#pragma unroll 1
    for (int row = 0; row < rows; row += PATCH_ROWS) {
#pragma unroll 1
        for (int column = 0; column < columns; column += patch_columns) {
            int count = min(patch_columns, columns - column);
            int left = corner.element + (column - columns / 2) * channels;
            if (row > 0 || column > 0)
                __syncthreads();
#pragma unroll 1
            for (int place = thread; place < THREADS + (count - 1) * channels; place += THREADS)
                stage_column(band, corner.row + row - rows / 2,
                             border_element(band.border, band.image, left + place), tile, place);
            __pipeline_commit();
            __pipeline_wait_prior(0);
            __syncthreads();

#pragma unroll 1
            for (int c = 0; c < count; c++) {
                Real<T> values[TILE_ROWS];
#pragma unroll
                for (int r = 0; r < TILE_ROWS; r++)
                    values[r] = tile[r][thread + c * channels];
#pragma unroll
                for (int k = 0; k < PATCH_ROWS; k++) {
                    auto weight = weights.at<Real<T>>(row + k, column + c);
                    if (weight == 0)
                        continue;
#pragma unroll
                    for (int r = 0; r < ROWS; r++)
                        sums[r] += weight * values[r + k];
                }
            }
        }
    }
    if (corner.element + thread < band.image.pitch)
        band.store(corner.row, corner.element + thread, sums);
}

/* One thread an element. */
template <class T> __global__ void convolve_narrow(Band<T> band, int rows, int columns)
{
    uint64_t i = thread_in_grid();
    if (i >= band.elements())
        return;
    int pitch = band.image.pitch;
    int64_t top = band.first + int64_t(pitch == 1 ? i : i / pitch) - rows / 2;
    int left = (pitch == 1 ? 0 : int(i % pitch)) - columns / 2 * band.image.channels;
    Real<T> sum = 0;
    for (int column = 0; column < columns; column++) {
        int element = border_element(band.border, band.image, left + column * band.image.channels);
        for (int row = 0; row < rows; row++)
            if (auto weight = weights.at<Real<T>>(row, column); weight != 0)
                sum += weight * band.at(top + row, element);
    }
    band.output[i] = converted<T>(sum);
}

template <int PATCH_ROWS, class T>
static void launch_tiled(const Band<T> &band, const convolve_params &params, cudaStream_t stream)
{
    unsigned blocks = band.blocks(rows_per_thread<T, PATCH_ROWS>, THREADS);
    convolve<T, PATCH_ROWS><<<blocks, THREADS, 0, stream>>>(band, params.rows, params.columns,
                                                            MAX_HALO / band.image.channels + 1);
}

template <class T> static void launch(const op_call *call, const convolve_params &params)
{
    Band<T> band(call, params.image, params.border, params.rows / 2);
    cudaStream_t stream = cuda_stream(call->device);
    if (params.image.pitch < MIN_TILED_PITCH) {
        unsigned blocks = blocks_for(band.elements(), THREADS);
        convolve_narrow<<<blocks, THREADS, 0, stream>>>(band, params.rows, params.columns);
        return;
    }
    if constexpr (is_common<T>) {
        if (params.rows <= 3)
            return launch_tiled<3>(band, params, stream);
        if (params.rows == 5)
            return launch_tiled<5>(band, params, stream);
    }
    static_assert(MASK_MAX_SIDE % 9 == 0, "the last patch stays within the weights");
    launch_tiled<9>(band, params, stream);
}

static status run(const op_call *call, error *err)
{
    const auto &params = *static_cast<const convolve_params *>(call->params);
    void *address = nullptr;
    TRY(from_cuda(cudaGetSymbolAddress(&address, weights), "find the mask's memory", err));
    arrange_mask<<<params.columns, Weights::STRIDE, 0, cuda_stream(call->device)>>>(
        params, static_cast<const double *>(call->inputs[1]), static_cast<Weights *>(address));
    cudaError_t result = with_numeric_type(call->output_dtype, [&](auto zero) {
        launch<decltype(zero)>(call, params);
        return cudaGetLastError();
    });
    return from_cuda(result, "launch convolve", err);
}

} // namespace warpq

extern "C" const op_kernels convolve_cuda = {warpq::run, nullptr};
