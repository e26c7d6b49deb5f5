/* What the lanes of a warp do together. All of them make every call. */
#ifndef WARPQ_KERNELS_DEVICE_CUDA_WARP_CUH
#define WARPQ_KERNELS_DEVICE_CUDA_WARP_CUH

#include "kernels/device/cuda/types.cuh"

namespace warpq
{

constexpr unsigned ALL_LANES = ~0U;

__device__ inline unsigned lane_in_warp()
{
    return threadIdx.x % 32;
}

/* Gives every lane what the values of all come to, in a fixed order. `merge(own, theirs)` gets a
 * lane's value so far, and a function that turns each of its fields into another lane's. */
template <class T, class Merge> __device__ T merge_over_warp(T value, Merge merge)
{
#pragma unroll
    for (int distance = 16; distance > 0; distance /= 2)
        value =
            merge(value, [=](auto field) { return __shfl_xor_sync(ALL_LANES, field, distance); });
    return value;
}

} // namespace warpq

#endif
