/* CUB orders NaN by its bits, so those of one sign come first. Two kernels move them to the end, by
 * way of the scratch memory, and return at once if there are none. */
#include <algorithm>
#include <cub/device/device_radix_sort.cuh>

#include "kernels/device/cuda/types.cuh"

extern "C" {
#include "kernels/ops/sort/sort.h"
}

namespace warpq
{

constexpr int THREADS = 512;
constexpr unsigned BLOCKS_PER_SM = 4;

/* A NaN of the other sign than the first lies at the end already. */
template <class T> __device__ uint64_t leading_nans(const T *sorted, uint64_t count)
{
    auto is_negative = [&](uint64_t i) {
        return reinterpret_cast<const int8_t *>(sorted + i + 1)[-1] < 0;
    };
    auto leads = [&](uint64_t i) {
        return isnan(value_of(sorted[i])) && is_negative(i) == is_negative(0);
    };
    uint64_t low = 0;
    for (uint64_t high = leads(0) ? count : 0; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (leads(middle))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

template <class T>
__global__ void rotate_out(const T *sorted, uint64_t count, bool *happened, T *spare)
{
    uint64_t nans = leading_nans(sorted, count);
    if (thread_in_grid() == 0)
        *happened = nans > 0;
    for (uint64_t i = thread_in_grid(); nans > 0 && i < count; i += gridDim.x * THREADS)
        spare[i] = sorted[i + nans < count ? i + nans : i + nans - count];
}

template <class T>
__global__ void copy_back(T *sorted, uint64_t count, const bool *happened, const T *spare)
{
    if (!*happened)
        return;
    for (uint64_t i = thread_in_grid(); i < count; i += gridDim.x * THREADS)
        sorted[i] = spare[i];
}

template <class T, class Count>
static cudaError_t radix_sort(const op_call *call, const sort_params &params, Count count)
{
    const auto *x = static_cast<const T *>(call->inputs[0]);
    auto *out = static_cast<T *>(call->output);
    cudaStream_t stream = cuda_stream(call->device);
    size_t bytes = 0;
    auto sort = [&](void *scratch) {
        constexpr int BITS = 8 * sizeof(T);
        return params.descending
                   ? cub::DeviceRadixSort::SortKeysDescending(scratch, bytes, x, out, count, 0,
                                                              BITS, stream)
                   : cub::DeviceRadixSort::SortKeys(scratch, bytes, x, out, count, 0, BITS, stream);
    };
    /* Without memory it says how much it needs. It does not always notice that it got less. */
    cudaError_t result = sort(nullptr);
    if (result != cudaSuccess)
        return result;
    return bytes <= params.scratch_bytes ? sort(call->scratch) : cudaErrorMemoryAllocation;
}

/* CUB has tunings of its own for counts of 32 bits. Each type costs seconds to compile, so only
 * the commonest size gets that. */
template <class T> static cudaError_t launch(const op_call *call, const sort_params &params)
{
    using Short = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    cudaError_t result = params.count <= INT32_MAX
                             ? radix_sort<T>(call, params, Short(params.count))
                             : radix_sort<T>(call, params, params.count);
    if (result != cudaSuccess)
        return result;
    if constexpr (is_float<T>) {
        cudaStream_t stream = cuda_stream(call->device);
        auto *out = static_cast<T *>(call->output);
        auto *spare = static_cast<T *>(call->scratch);
        auto *happened = reinterpret_cast<bool *>(spare + params.count);
        unsigned blocks = std::min(blocks_for(params.count, THREADS),
                                   BLOCKS_PER_SM * call->device->gpu.multiprocessors);
        rotate_out<<<blocks, THREADS, 0, stream>>>(out, params.count, happened, spare);
        copy_back<<<blocks, THREADS, 0, stream>>>(out, params.count, happened, spare);
    }
    return cudaGetLastError();
}

static status run(const op_call *call, error *err)
{
    enum dtype dtype = call->output_dtype == DTYPE_BOOL ? DTYPE_UINT8 : call->output_dtype;
    cudaError_t result = with_numeric_type(dtype, [&](auto zero) {
        return launch<decltype(zero)>(call, *static_cast<const sort_params *>(call->params));
    });
    return from_cuda(result, "launch sort", err);
}

} // namespace warpq

extern "C" const op_kernels sort_cuda = {warpq::run, nullptr};
