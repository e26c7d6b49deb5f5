/* Both passes in one kernel, so the image is read and written once. A thread sums down its column
 * in registers, and the block sums along the rows through shared memory. */
#include "kernels/ops/blur/bytes.cuh"
#include "kernels/ops/blur/runs.cuh"

namespace warpq
{

constexpr int THREADS = 256;

/* Up to this many threads at a block's end may serve only as their neighbours' halo. */
constexpr int MAX_HALO = THREADS / 2;

/* Weights that a thread applies to one load of its column. */
constexpr int FEW_TAPS = 3;

/* For each thread. On an H100, 8 or 32 were slower for a 3 x 3 box. */
constexpr int ROWS = 16;

/* A block makes `width` columns. If SMALL, one load has all the taps, and the block's threads cover
 * those columns with their halo. Otherwise it walks over them in strips. */
template <class T, int TAPS, bool SMALL>
__global__ void __launch_bounds__(THREADS)
    blur(const __grid_constant__ Band<T> band, const __grid_constant__ Taps<Real<T>> taps,
         int width)
{
    __shared__ Real<T> columns[ROWS][THREADS];
    const int channels = band.image.channels;
    const int thread = threadIdx.x;
    const int last_tap = 2 * taps.radius;
    Corner corner = band.corner(ROWS, width);
    Real<T> sums[ROWS] = {};

    int strip = 0;
    do {
        int element = border_element(band.border, band.image,
                                     corner.element - taps.radius * channels + strip + thread);
        Real<T> down[ROWS] = {};
        for (int tap = 0; element >= 0 && tap <= (SMALL ? 0 : last_tap); tap += TAPS)
            add_column<TAPS>(band, taps, tap, corner.row - taps.radius + tap, element, down);
        if (strip > 0)
            __syncthreads();
#pragma unroll
        for (int r = 0; r < ROWS; r++)
            columns[r][thread] = down[r];
        __syncthreads();

        int first = SMALL ? 0 : max(strip - THREADS, 0) / channels;
        int last = SMALL ? last_tap : min((strip + THREADS) / channels, last_tap);
#pragma unroll 1
        for (int tap = first; tap <= last; tap++) {
            unsigned place = thread + tap * channels - strip;
            Real<T> weight = taps.at(tap);
            if (place >= THREADS)
                continue;
#pragma unroll
            for (int r = 0; r < ROWS; r++)
                sums[r] += weight * columns[r][place];
        }
        strip += THREADS;
    } while (!SMALL && strip < width + last_tap * channels);

    if (thread < width && corner.element + thread < band.image.pitch)
        store_means(band, taps, corner.row, corner.element + thread, sums);
}

/* One thread an element. */
template <class T>
__global__ void blur_vector(Band<T> band, const __grid_constant__ Taps<Real<T>> taps)
{
    int64_t row = band.first + int64_t(thread_in_grid());
    if (row >= band.end)
        return;
    Real<T> sum = 0;
    for (int tap = 0; tap <= 2 * taps.radius; tap++)
        sum += taps.at(tap) * band.at(row - taps.radius + tap, 0);
    if (taps.box)
        sum /= taps.by_distance[0] * Real<T>(blur_neighbours(row, taps.radius, band.image.height));
    *band.to(row, 0) = converted<T>(sum);
}

template <int TAPS, bool SMALL, class T>
static void launch_tiled(const Band<T> &band, const Taps<Real<T>> &taps, cudaStream_t stream)
{
    int halo = 2 * taps.radius * band.image.channels;
    int width = halo > MAX_HALO ? THREADS : (THREADS - halo) / 8 * 8;
    unsigned blocks = band.blocks(ROWS, width);
    blur<T, TAPS, SMALL><<<blocks, THREADS, 0, stream>>>(band, taps, width);
}

template <class T> static void launch(const op_call *call, const blur_params &params)
{
    int radius = int(params.radius);
    Band<T> band(call, params.image, blur_border(&params), radius);
    Taps<Real<T>> taps(params);
    cudaStream_t stream = cuda_stream(call->device);
    if (params.image.pitch == 1) {
        blur_vector<<<blocks_for(call->count, THREADS), THREADS, 0, stream>>>(band, taps);
        return;
    }
    if constexpr (std::is_same_v<T, uint8_t>)
        if (suits_byte_box(params))
            return launch_byte_box(band, stream);
    if constexpr (is_common<T>) {
        if (2 * radius < FEW_TAPS && 2 * radius * params.image.channels <= MAX_HALO)
            return launch_tiled<FEW_TAPS, true>(band, taps, stream);
        if (suits_runs(params))
            return launch_runs(band, taps, stream);
    }
    launch_tiled<MANY_TAPS, false>(band, taps, stream);
}

static status run(const op_call *call, error *err)
{
    cudaError_t result = with_numeric_type(call->output_dtype, [&](auto zero) {
        launch<decltype(zero)>(call, *static_cast<const blur_params *>(call->params));
        return cudaGetLastError();
    });
    return from_cuda(result, "launch blur", err);
}

} // namespace warpq

extern "C" const op_kernels blur_cuda = {warpq::run, nullptr};
