/* What the kernels share that loop on the card. */
#ifndef WARPQ_KERNELS_DEVICE_CUDA_COOPERATIVE_CUH
#define WARPQ_KERNELS_DEVICE_CUDA_COOPERATIVE_CUH

#include <algorithm>
#include <cooperative_groups.h>

#include "kernels/device/cuda/warp.cuh"

extern "C" {
#include "kernels/solver.h"
}

namespace warpq
{

__device__ inline void sync_grid()
{
    cooperative_groups::this_grid().sync();
}

/* Neighbours in this order lie on different multiprocessors, so a little work spreads over all. */
__device__ inline unsigned warp_in_grid()
{
    return threadIdx.x / 32 * gridDim.x + blockIdx.x;
}

__device__ inline unsigned warps_in_grid()
{
    return blockDim.x / 32 * gridDim.x;
}

/* A launch's time. Threads would disagree on when it is up, so one tells the others. */
class Slice
{
    uint64_t end_ns = now_ns() + SOLVER_SLICE_NS;

    __device__ static uint64_t now_ns()
    {
        uint64_t ns = 0;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
        return ns;
    }

  public:
    __device__ bool is_up() const
    {
        return now_ns() >= end_ns;
    }
};

/* With `wanted` blocks, or as many of those as can run at once. */
template <class Arguments>
cudaError_t launch_cooperative(void (*kernel)(Arguments), const device *card, uint64_t wanted,
                               int threads, size_t shared_bytes, Arguments arguments)
{
    int each = 0;
    if (auto result =
            cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, threads, shared_bytes))
        return result;
    uint64_t resident = uint64_t(each) * card->gpu.multiprocessors;
    unsigned blocks = std::min(resident, std::max<uint64_t>(wanted, 1));
    void *list[] = {&arguments};
    return cudaLaunchCooperativeKernel(reinterpret_cast<const void *>(kernel), blocks, threads,
                                       list, shared_bytes, cuda_stream(card));
}

} // namespace warpq

#endif
