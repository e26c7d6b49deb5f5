/* CUB orders NaN by its bits, so those of one sign come first. Two kernels move them to the end, by
 * way of the scratch memory, and return at once if there are none. */
#include <algorithm>
#include <cub/device/device_radix_sort.cuh>

#include "kernels/ops/sort/merge.cuh"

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
static cudaError_t radix_sort(const sort_run &run, Count count, cudaStream_t stream)
{
    const auto *x = reinterpret_cast<const T *>(run.from);
    auto *out = reinterpret_cast<T *>(run.to);
    size_t bytes = 0;
    auto sort = [&](void *scratch) {
        constexpr int BITS = 8 * sizeof(T);
        return run.params->descending
                   ? cub::DeviceRadixSort::SortKeysDescending(scratch, bytes, x, out, count, 0,
                                                              BITS, stream)
                   : cub::DeviceRadixSort::SortKeys(scratch, bytes, x, out, count, 0, BITS, stream);
    };
    /* Without memory it says how much it needs. It does not always notice that it got less. */
    cudaError_t result = sort(nullptr);
    if (result != cudaSuccess)
        return result;
    return bytes <= run.params->scratch_bytes ? sort(run.scratch) : cudaErrorMemoryAllocation;
}

/* CUB has tunings of its own for counts of 32 bits. Each type costs seconds to compile, so only
 * the commonest size gets that. */
template <class T> static cudaError_t launch(device *device, const sort_run &run)
{
    using Short = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    cudaStream_t stream = cuda_stream(device);
    cudaError_t result = run.count <= INT32_MAX ? radix_sort<T>(run, Short(run.count), stream)
                                                : radix_sort<T>(run, run.count, stream);
    if (result != cudaSuccess)
        return result;
    if constexpr (is_float<T>) {
        auto *out = reinterpret_cast<T *>(run.to);
        auto *spare = reinterpret_cast<T *>(run.scratch);
        auto *happened = reinterpret_cast<bool *>(spare + run.count);
        unsigned blocks =
            std::min(blocks_for(run.count, THREADS), BLOCKS_PER_SM * device->gpu.multiprocessors);
        rotate_out<<<blocks, THREADS, 0, stream>>>(out, run.count, happened, spare);
        copy_back<<<blocks, THREADS, 0, stream>>>(out, run.count, happened, spare);
    }
    return cudaGetLastError();
}

static status sort(const op_call *call, error *err)
{
    const auto &run = *static_cast<const sort_run *>(call->params);
    cudaError_t result =
        with_numeric_type(run.dtype == DTYPE_BOOL ? DTYPE_UINT8 : run.dtype,
                          [&](auto zero) { return launch<decltype(zero)>(call->device, run); });
    return from_cuda(result, "launch sort", err);
}

static __global__ void take_samples(sort_sampling sampling)
{
    if (thread_in_grid() < sampling.count)
        sort_take_sample(&sampling, thread_in_grid());
}

static status sample(const op_call *call, error *err)
{
    const auto &sampling = *static_cast<const sort_sampling *>(call->params);
    take_samples<<<blocks_for(sampling.count, THREADS), THREADS, 0, cuda_stream(call->device)>>>(
        sampling);
    return from_cuda(cudaGetLastError(), "launch sort's sampling", err);
}

static status merge(const op_call *call, error *err)
{
    const auto &pair = *static_cast<const sort_merge *>(call->params);
    size_t size = pair.order.size;
    auto *launcher = size == 1   ? launch_merge<uint8_t>
                     : size == 2 ? launch_merge<uint16_t>
                     : size == 4 ? launch_merge<uint32_t>
                                 : launch_merge<uint64_t>;
    return from_cuda(launcher(pair, cuda_stream(call->device)), "launch sort's merge", err);
}

static status run(const op_call *call, error *err)
{
    static const sort_kernels kernels = {sort, sample, merge};
    return sort_solve(call, &kernels, err);
}

} // namespace warpq

extern "C" const op_kernels sort_cuda = {warpq::run, nullptr};
