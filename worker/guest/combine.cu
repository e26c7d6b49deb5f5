#include "kernels/device/cuda/types.cuh"

extern "C" {
#include "worker/guest/combine.h"
}

namespace warpq
{

constexpr unsigned COMBINE_THREADS = 256;

template <class T> static __global__ void add_part(T *total, const T *part, uint64_t count)
{
    using Sum = std::conditional_t<is_float<T>, Value<T>, uint64_t>;
    if (uint64_t i = thread_in_grid(); i < count)
        total[i] = element_of<T>(Sum(value_of(total[i])) + Sum(value_of(part[i])));
}

} // namespace warpq

extern "C" status combine_add(device *device, void *total, const void *part, const shape *shape,
                              error *err)
{
    using namespace warpq;
    uint64_t count = shape_elements(shape);
    if (count == 0)
        return WQ_OK;
    auto launch = [&](auto zero) {
        using T = decltype(zero);
        add_part<<<blocks_for(count, COMBINE_THREADS), COMBINE_THREADS, 0, cuda_stream(device)>>>(
            static_cast<T *>(total), static_cast<const T *>(part), count);
        return cudaGetLastError();
    };
    return from_cuda(with_numeric_type(shape->dtype, launch), "add up the pieces", err);
}
