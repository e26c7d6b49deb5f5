/* A block stages a tile of the image in shared memory. For each column of the mask, a thread reads
 * one column of the tile into registers, and uses each value for every row of the mask. A large
 * mask is taken in patches, with a tile for each. */
#include <cuda_pipeline_primitives.h>

#include "kernels/ops/convolve/square.cuh"

namespace warpq
{

constexpr int THREADS = 128;
constexpr int BLOCKS_PER_SM = 7;
constexpr int MAX_HALO = 64; /* Elements that a tile is wider than its block. */

/* Rows this short would leave most of a tile empty. */
constexpr int MIN_TILED_PITCH = 16;

/* More rows re-read less halo, but take more registers. Check with `tests/bench/run convolve`. */
template <class T> constexpr int rows_per_thread = sizeof(Real<T>) == 8 ? 8 : 24;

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
    store_sums(band, rows, columns, corner.row, corner.element + thread, sums);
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
        if (suits_square(params))
            return launch_square(band, params.rows, stream);
        if (params.rows <= 3)
            return launch_tiled<3>(band, params, stream);
    }
    static_assert(MASK_MAX_SIDE % 9 == 0, "the last patch stays within the weights");
    launch_tiled<9>(band, params, stream);
}

static status run(const op_call *call, error *err)
{
    const auto &params = *static_cast<const convolve_params *>(call->params);
    cudaError_t result = with_numeric_type(call->output_dtype, [&](auto zero) {
        if (auto failure = load_weights<Real<decltype(zero)>>(call, params))
            return failure;
        launch<decltype(zero)>(call, params);
        return cudaGetLastError();
    });
    return from_cuda(result, "launch convolve", err);
}

} // namespace warpq

extern "C" const op_kernels convolve_cuda = {warpq::run, nullptr};
