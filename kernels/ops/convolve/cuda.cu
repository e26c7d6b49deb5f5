/* A block stages a tile of the image in shared memory. For each column of the mask, a thread reads
 * one column of the tile into registers, and uses each value for every row of the mask. A large
 * mask is taken in patches, with a tile for each. */
#include <cuda_pipeline_primitives.h>

#include "kernels/device/cuda/band.cuh"

extern "C" {
#include "kernels/ops/convolve/convolve.h"
}

namespace warpq
{

constexpr int THREADS = 128;
constexpr int BLOCKS_PER_SM = 7;
constexpr int MAX_HALO = 64; /* Elements that a tile is wider than its block. */

/* Rows this short would leave most of a tile empty. */
constexpr int MIN_TILED_PITCH = 16;

/* More rows re-read less halo, but take more registers. Check with `tests/bench/run convolve`. */
template <class T> constexpr int rows_per_thread = sizeof(Real<T>) == 8 ? 8 : 24;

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
#pragma unroll 1
        for (int r = 0; r < ROWS; r++)
            tile[r][place] = band.at(top + r, element);
        return;
    }
    const T *from = band.from(top, element);
#pragma unroll
    for (int r = 0; r < ROWS; r++, from += band.image.pitch) {
        if constexpr (std::is_same_v<T, Real<T>>)
            __pipeline_memcpy_async(&tile[r][place], from, sizeof(T));
        else
            tile[r][place] = real_of(*from);
    }
}

/* One element of the output, straight from the image. */
template <class T>
__device__ T convolve_element(const Band<T> &band, int rows, int columns, int64_t row, int element)
{
    Real<T> sum = 0;
#pragma unroll 1
    for (int c = 0; c < columns; c++) {
        int from = border_element(band.border, band.image,
                                  element + (c - columns / 2) * band.image.channels);
#pragma unroll 1
        for (int r = 0; r < rows; r++)
            if (auto weight = weights.at<Real<T>>(r, c); weight != 0)
                sum += weight * band.at(row + r - rows / 2, from);
    }
    return converted<T>(sum);
}

/* The tiles' loop does not stop to skip weights of zero, so it may have let a NaN in by one. */
template <class T, int ROWS>
__device__ void mend_nans(const Band<T> &band, int rows, int columns, int64_t top, int element,
                          const Real<T> (&sums)[ROWS])
{
    Real<T> total = 0;
#pragma unroll
    for (Real<T> sum : sums)
        total += sum;
    if (!isnan(total))
        return;
#pragma unroll 1
    for (int64_t row = top; row < min(top + ROWS, band.end); row++)
        if (isnan(value_of(*band.to(row, element))))
            *band.to(row, element) = convolve_element(band, rows, columns, row, element);
}

template <class T, int PATCH_ROWS>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    convolve(Band<T> band, int rows, int columns, int patch_columns)
{
    constexpr int ROWS = rows_per_thread<T>;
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
            for (int c = 0, place = thread; c < count; c++, place += channels) {
                Real<T> values[TILE_ROWS];
#pragma unroll
                for (int r = 0; r < TILE_ROWS; r++)
                    values[r] = tile[r][place];
#pragma unroll
                for (int k = 0; k < PATCH_ROWS; k++) {
                    auto weight = weights.at<Real<T>>(row + k, column + c);
#pragma unroll
                    for (int r = 0; r < ROWS; r++)
                        sums[r] += weight * values[r + k];
                }
            }
        }
    }
    int element = corner.element + thread;
    if (element >= band.image.pitch)
        return;
    band.store(corner.row, element, sums);
    if constexpr (is_float<T>)
        mend_nans(band, rows, columns, corner.row, element, sums);
}

/* One thread an element. */
template <class T> __global__ void convolve_narrow(Band<T> band, int rows, int columns)
{
    uint64_t i = thread_in_grid();
    unsigned pitch = band.image.pitch;
    uint64_t row = pitch == 1 ? i : i / pitch;
    if (i < band.elements())
        band.output[i] =
            convolve_element(band, rows, columns, band.first + row, int(i - row * pitch));
}

template <int PATCH_ROWS, class T>
static void launch_tiled(const Band<T> &band, const convolve_params &params, cudaStream_t stream)
{
    unsigned blocks = band.blocks(rows_per_thread<T>, THREADS);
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
