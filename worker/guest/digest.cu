#include <algorithm>
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include "kernels/device/cuda/types.cuh"

extern "C" {
#include "worker/guest/digest.h"
}

namespace warpq
{
namespace cg = cooperative_groups;

constexpr unsigned DIGEST_THREADS = 256;

static __device__ unsigned long long digest_sum;

/* One-to-one in `word` at each place, so a change to one word always changes the sum. */
static __device__ uint64_t stir(uint64_t word, uint64_t place)
{
    uint64_t x = (word ^ place * 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9;
    return (x ^ x >> 32) * 0x94d049bb133111eb;
}

static __global__ void clear_digest()
{
    digest_sum = 0;
}

static __global__ void copy_and_digest(char *to, const char *from, uint64_t bytes)
{
    uint64_t thread = blockIdx.x * uint64_t{DIGEST_THREADS} + threadIdx.x;
    uint64_t packs = bytes / PACK_BYTES;
    uint64_t sum = 0;
    for (uint64_t i = thread; i < packs; i += gridDim.x * uint64_t{DIGEST_THREADS}) {
        ulonglong2 pack = reinterpret_cast<const ulonglong2 *>(from)[i];
        reinterpret_cast<ulonglong2 *>(to)[i] = pack;
        sum += stir(pack.x, i * PACK_BYTES) + stir(pack.y, i * PACK_BYTES + 8);
    }
    if (uint64_t at = packs * PACK_BYTES + thread; at < bytes)
        sum += stir(static_cast<uint8_t>(to[at] = from[at]), at);
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    sum = cg::reduce(warp, sum, cg::plus<uint64_t>());
    if (warp.thread_rank() == 0)
        atomicAdd(&digest_sum, sum);
}

} // namespace warpq

extern "C" status digest_copy(device *device, void *to, const void *from, uint64_t bytes,
                              uint64_t *digest, error *err)
{
    using namespace warpq;
    cudaStream_t stream = cuda_stream(device);
    auto blocks = static_cast<unsigned>(std::min<uint64_t>(bytes / PACK_BYTES / DIGEST_THREADS + 1,
                                                           32 * device->gpu.multiprocessors));
    clear_digest<<<1, 1, 0, stream>>>();
    copy_and_digest<<<blocks, DIGEST_THREADS, 0, stream>>>(static_cast<char *>(to),
                                                           static_cast<const char *>(from), bytes);
    TRY(from_cuda(cudaGetLastError(), "copy a cached array", err));
    return from_cuda(cudaMemcpyFromSymbolAsync(digest, digest_sum, sizeof *digest, 0,
                                               cudaMemcpyDeviceToHost, stream),
                     "copy a cached array", err);
}
