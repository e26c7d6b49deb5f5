/* The mask as the kernels see it, and the plain way to apply it. */
#ifndef WARPQ_KERNELS_OPS_CONVOLVE_WEIGHTS_CUH
#define WARPQ_KERNELS_OPS_CONVOLVE_WEIGHTS_CUH

#include "kernels/device/cuda/band.cuh"

extern "C" {
#include "kernels/ops/convolve/convolve.h"
}

namespace warpq
{

/* Column by column, padded with zeros. Every thread wants the same weight at the same time, which
 * constant memory gives at no cost. Jobs' kernels never overlap, so one copy serves them all. */
union Weights {
    float floats[MASK_MAX_SIDE * MASK_STRIDE];
    double doubles[MASK_MAX_SIDE * MASK_STRIDE];

    template <class R> __device__ R at(int row, int column) const
    {
        if constexpr (std::is_same_v<R, float>)
            return floats[column * MASK_STRIDE + row];
        else
            return doubles[column * MASK_STRIDE + row];
    }
};

__constant__ Weights weights;

template <class R> __global__ void arrange_mask(convolve_params params, const double *mask, R *to)
{
    int row = threadIdx.x;
    to[thread_in_grid()] =
        R(row < params.rows ? convolve_weight(&params, mask, row, blockIdx.x) : 0);
}

/* A kernel may not write to constant memory, so the weights get there by way of the scratch. */
template <class R>
static cudaError_t load_weights(const op_call *call, const convolve_params &params)
{
    cudaStream_t stream = cuda_stream(call->device);
    arrange_mask<<<params.columns, MASK_STRIDE, 0, stream>>>(
        params, static_cast<const double *>(call->inputs[1]), static_cast<R *>(call->scratch));
    return cudaMemcpyToSymbolAsync(weights, call->scratch, params.columns * MASK_STRIDE * sizeof(R),
                                   0, cudaMemcpyDeviceToDevice, stream);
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

template <class T, int ROWS>
__device__ void store_sums(const Band<T> &band, int rows, int columns, int64_t top, int element,
                           Real<T> (&sums)[ROWS])
{
    if (element >= band.image.pitch)
        return;
    band.store(top, element, sums);
    if constexpr (is_float<T>)
        mend_nans(band, rows, columns, top, element, sums);
}

} // namespace warpq

#endif
