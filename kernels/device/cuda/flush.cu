/* Empties the card's second-level cache, so that a timed launch starts cold. */
#include "kernels/device/cuda/types.cuh"

namespace warpq
{

/* Reading leaves the cache full of clean lines. Writing would leave dirty ones, and the next kernel
 * would pay for their way out. */
static __global__ void read_through(uint4 *words, uint64_t count)
{
    uint64_t i = thread_in_grid();
    if (i < count)
        asm volatile(
            "{ .reg .b32 a; ld.volatile.global.v4.b32 {a, _, _, _}, [%0]; }" ::"l"(words + i));
}

} // namespace warpq

extern "C" status cuda_flush_cache(device *device, void *memory, error *err)
{
    uint64_t count = device->gpu.flush_bytes / sizeof(uint4);
    warpq::read_through<<<unsigned(count / 256 + 1), 256, 0, cuda_stream(device)>>>(
        static_cast<uint4 *>(memory), count);
    return from_cuda(cudaGetLastError(), "flush the cache", err);
}
