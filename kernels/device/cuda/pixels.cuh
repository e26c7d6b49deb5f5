/* The arithmetic of the image ops. */
#ifndef WARPQ_KERNELS_DEVICE_CUDA_PIXELS_CUH
#define WARPQ_KERNELS_DEVICE_CUDA_PIXELS_CUH

#include "kernels/device/cuda/types.cuh"

extern "C" {
#include "kernels/image.h"
}

namespace warpq
{

/* What sums of T are formed in. Float32 would often round a sum of 16-bit integers wrongly. */
template <class T>
using Real = std::conditional_t<sizeof(T) == 1 || (is_float<T> && sizeof(T) <= 4), float, double>;

template <class T> __device__ Real<T> real_of(T element)
{
    if constexpr (std::is_same_v<T, uint8_t>)
        return __uint_as_float(__float_as_uint(WHOLE_NUMBERS) | element) - WHOLE_NUMBERS;
    else
        return static_cast<Real<T>>(value_of(element));
}

} // namespace warpq

#endif
